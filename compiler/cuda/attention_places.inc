// What the kernels of attention share. A row is a query and one of the `group` heads that read
// the same keys, so those heads load them once. Blocks may split the keys between them.

struct Heads {
  idx batch, heads, group, queries, keys, width, value_width, splits;  // `heads` are the keys'.
  METHOD idx Rows() const { return queries * group; }
  // Leaves out the part of a cache that is not filled, so that the splits share the rest.
  METHOD Heads UpTo(i64 end) const {
    Heads filled = *this;
    filled.keys = end < 0 ? 0 : end < keys ? (idx)end : keys;
    return filled;
  }
};

// A block's rows and keys.
struct Place {
  idx batch, head, first_row, split, begin, end;
  METHOD idx QueryHead(Heads size, idx row) const { return head * size.group + index_mod_natural(row, size.group); }
};

INLINE idx query_of(Heads size, idx row) { return index_floordiv_natural(row, size.group); }

// Where the keys end that the rows up to `last_row` see between them.
template <bool kCausal>
INLINE idx end_of_keys(Heads size, Place place, idx last_row) {
  return kCausal ? index_min(query_of(size, last_row) + 1, place.end) : place.end;
}

// The last rows go first, since with a causal mask they take longest.
template <int kRows>
INLINE Place place_of(u32 block, Heads size) {
  constexpr int kKeysAtOnce = 128;
  const u32 tiles = (size.Rows() + kRows - 1) / kRows, matrix = block / tiles / size.splits;
  const idx split = block / tiles % size.splits;
  const idx share = ((size.keys + kKeysAtOnce - 1) / kKeysAtOnce + size.splits - 1) / size.splits * kKeysAtOnce;
  return {(idx)(matrix / size.heads), (idx)(matrix % size.heads), (idx)(tiles - 1 - block % tiles) * kRows,
          split, split * share, index_min(split * share + share, size.keys)};
}

// Of kGroup neighbouring threads. The largest leaves out NaNs.
template <int kGroup>
INLINE f32 largest_among(f32 x) {
  UNROLL for (int by = kGroup / 2; by > 0; by /= 2) x = fmaxf(x, __shfl_xor_sync(kWholeWarp, x, by));
  return x;
}
template <int kGroup>
INLINE f32 sum_among(f32 x) {
  UNROLL for (int by = kGroup / 2; by > 0; by /= 2) x += __shfl_xor_sync(kWholeWarp, x, by);
  return x;
}

// What to subtract from scores. If all are -inf, their weights are then 0.
INLINE f32 base_of(f32 largest) { return largest == -INFINITE ? 0 : largest; }

// Four columns of a row's values, each times exp(score - largest), and the total of those weights.
struct Weighted {
  Wide<f32> sums;
  f32 largest, total;
};

// Hands a row's result to `finish(batch, query, head, column, values)`.
template <class Finish>
struct Normalizing {
  METHOD void operator()(Heads size, Place place, idx row, int column, Weighted result) const {
    if (row >= size.Rows() || column >= size.value_width) return;
    const f32 factor = result.total == 0 ? 1 : 1 / result.total;
    UNROLL for (f32& sum : result.sums.at) sum *= factor;
    finish(place.batch, query_of(size, row), place.QueryHead(size, row), column, result.sums);
  }

  Finish finish;
};

// Keeps a split's results: [batch, heads, rows, splits], each the sums, the largest and the total.
template <int kValueWidth>
struct SplitResults {
  static constexpr int kStride = kValueWidth + 4;

  METHOD void operator()(Heads size, Place place, idx row, int column, Weighted result) const {
    if (row >= size.Rows()) return;
    f32* const kept = first + (((place.batch * size.heads + place.head) * size.Rows() + row) * size.splits + place.split) * kStride;
    store_wide(kept + column, result.sums);
    if (column == 0) store_wide(kept + kValueWidth, Wide<f32, 2>{result.largest, result.total});
  }

  // Eight threads take 4 columns of a row.
  template <class Keep>
  METHOD void Merge(idx thread, Heads size, Keep keep) const {
    const idx rows = size.batch * size.heads * size.Rows(), wanted = thread / (2 * kValueWidth);
    const idx row = index_min(wanted, rows - 1);
    const int column = thread / 8 % (kValueWidth / 4) * 4;
    const f32* const kept = first + row * size.splits * kStride;
    Weighted all = {{}, -INFINITE, 0};
    for (idx split = thread % 8; split < size.splits; split += 8) {
      all.largest = fmaxf(all.largest, kept[split * kStride + kValueWidth]);
    }
    all.largest = largest_among<8>(all.largest);
    for (idx split = thread % 8; split < size.splits; split += 8) {
      const Wide<f32, 2> weights = load_wide<2>(kept + split * kStride + kValueWidth);
      const Wide<f32> sums = load_wide(kept + split * kStride + column);
      const f32 shrink = expf(weights.at[0] - base_of(all.largest));
      all.total += weights.at[1] * shrink;
      UNROLL for (int i = 0; i < 4; ++i) all.sums.at[i] += sums.at[i] * shrink;
    }
    all.total = sum_among<8>(all.total);
    UNROLL for (f32& sum : all.sums.at) sum = sum_among<8>(sum);
    if (thread % 8 != 0 || wanted >= rows) return;
    const idx matrix = row / size.Rows();
    keep(size, Place{matrix / size.heads, matrix % size.heads}, row % size.Rows(), column, all);
  }

  f32* first;
};
