// The sums of a product whose depth is split between blocks: [splits, batch, rows, groups of 4].

struct SplitSums {
  METHOD void operator()(idx matrix, idx row, idx column, Wide<f32> sums) const {
    store_wide(first + ((matrix * rows + row) * groups * 4 + column), sums);
  }

  // Adds them in a fixed order, so results repeat exactly.
  template <class Finish>
  METHOD void Add(idx item, idx batch, idx splits, Finish finish) const {
    const idx items = batch * rows * groups;
    if (item >= items) return;
    Wide<f32> sums = {};
    _Pragma("unroll 4") for (idx split = 0; split < splits; ++split) {
      const Wide<f32> more = load_wide(first + (split * items + item) * 4);
      UNROLL for (int i = 0; i < 4; ++i) sums.at[i] += more.at[i];
    }
    finish(item / groups / rows, item / groups % rows, item % groups * 4, sums);
  }

  f32* first;
  idx rows, groups;
};
