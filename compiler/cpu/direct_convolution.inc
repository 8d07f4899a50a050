// Any convolution: multiplies the windows of a block of pixels by the filters. Those of f32
// have panels for each group.

constexpr i64 kWidenedFloats = kIsNarrow ? kLongestSum * Tile::kColumns : 0;

// Rows `first` and on, in the order of the windows.
INLINE void widen_filters(const Convolution& p, i64 panel, i64 first, i64 count, Vector* wide) {
  const NarrowPanel filters(p, panel);
  const i64 taps = p.y.taps * p.x.taps;
  for (i64 tap = first / p.channels, c = first % p.channels; count > 0; ++tap, c = 0) {
    const i64 end = index_min(p.channels, c + count);
    count -= end - c;
#pragma nounroll
    for (; c < end; ++c) filters.Read(c * taps + tap, *wide++);
  }
}

// `block` has one run, which is a whole window.
INLINE void multiply_narrow(const Convolution& p, Block& block, i64 rows, i64 first_panel, i64 panels,
                            f32* widened) {
  const i64 depth = block.depth;
  const i64 tiles = ceil_div(rows, kTileRows);
  block.runs = 0;
  block.b = widened;
  block.ahead_step = ceil_div(kStripPanels * Format::kGroupBytes / Format::kGroup, tiles);
  for (i64 k = 0; k < depth; k += kLongestSum) {
    block.depth = index_min(kLongestSum, depth - k);
    for (i64 j = 0; j < panels; ++j) {
      widen_filters(p, first_panel + j, k, block.depth, (Vector*)widened + j * block.depth);
    }
    block.b_panel = block.depth * kLanes;
    block.accumulate = k > 0;
    p.multiply(block, rows, panels);
    block.a += kLongestSum;
    block.ahead += kLongestSum * tiles * block.ahead_step;
  }
}

// Takes several short runs at once, or a long one in parts.
INLINE void multiply_runs(const Convolution& p, Block& block, i64 rows, i64 panels) {
  const i64 runs = block.runs;
  const i64 depth = block.depth;
  if (runs * depth <= kLongestSum) return p.multiply(block, rows, panels);
  const i64 together = index_max(kLongestSum / depth, 1);
  const i64 tiles = ceil_div(rows, kTileRows);
  const f32* a = block.a;
  for (i64 run = 0; run < runs; run += together, block.run_starts += together) {
    for (i64 k = 0; k < depth; k += kLongestSum) {
      block.a = a + k;
      block.depth = index_min(kLongestSum, depth - k);
      block.runs = index_min(together, runs - run);
      p.multiply(block, rows, panels);
      block.b += block.runs * block.depth * kLanes;
      block.ahead += block.runs * block.depth * tiles * block.ahead_step;
      block.accumulate = true;
    }
  }
}

// A strip of the result's columns is part of one group, or several whole ones.
struct Strips {
  METHOD explicit Strips(const Convolution& p) : each(index_max(p.group_columns, 1)) {
    // A tile writes whole vectors, past the end of its group.
    const i64 written = kFold > 1 ? kLanes / kFold : ceil_div(each, kLanes) * kLanes;
    groups = index_max(Tile::kColumns - written, 0) / each + 1;
    in_group = ceil_div(each, Tile::kColumns);
    count = ceil_div(p.columns / each, groups) * in_group;
    group_panels = ceil_div(each, kLanes);
  }

  METHOD i64 FirstPanel(i64 strip) const {
    return strip / in_group * groups * group_panels + strip % in_group * kStripPanels;
  }

  i64 each;
  i64 groups;
  i64 in_group;
  i64 count;
  i64 group_panels;
};

KERNEL ingot_kernel(const i64* args, const Context* context) {
  const Convolution& p = *(const Convolution*)args;
  const i64 taps = p.y.taps * p.x.taps;
  const Windows layout(p);
  const Strips strips(p);
  const auto body = [&](i64 first, i64 count, i64 first_strip, i64 end_strip, f32* scratch) {
    f32* sums = scratch + kWidenedFloats;
    i64* run_starts = (i64*)(sums + p.block_rows * Tile::kColumns);
    f32* windows = (f32*)run_starts + ceil_div(2 * layout.x_runs * layout.y_runs, kLanes) * kLanes;
    layout.Gather(p, first, count, windows, run_starts);
    const i64 tiles = ceil_div(count, kTileRows);
    for (i64 strip = first_strip; strip < end_strip; ++strip) {
      const i64 first_group = strip / strips.in_group * strips.groups;
      const i64 skipped = strip % strips.in_group * Tile::kColumns;
      const i64 width = index_min(strips.each - skipped, Tile::kColumns);
      const i64 column = first_group * strips.each + skipped;
      const i64 column_end = index_min(column + strips.groups * width, p.columns);
      fetch_result(p.result, p.columns, {sums, first, first + count, column, column_end});
      const i64 panels = ceil_div(width, kLanes);
      i64 panel = strips.FirstPanel(strip);
      const i64 next_panel = strips.FirstPanel(strip + 1 < end_strip ? strip + 1 : first_strip);
      const i64 step = tiles == 1 ? 0 : ceil_div(4 * kLanes * panels, tiles);
      const char* ahead = p.panels + next_panel * p.panel_bytes;
      for (i64 group = 0; column + group * width < column_end; ++group, panel += strips.group_panels) {
        layout.ForStretches(p, first, count, [&](i64 offset, i64 row, i64 rows) {
          Block block = {.a = windows + offset + (first_group + group) * p.group_channels,
                               .a_row = layout.pixel,
                               .a_step = 1,
                               .b = (const f32*)(p.panels + panel * p.panel_bytes),
                               .b_panel = p.panel_bytes >> 2,
                               .b_step = kLanes,
                               .c = sums + row * Tile::kColumns + group * width,
                               .depth = layout.run,
                               .ahead = ahead,
                               .ahead_step = step,
                               .runs = layout.x_runs * layout.y_runs,
                               .run_starts = run_starts};
          ahead += ceil_div(rows, kTileRows) * taps * p.group_channels * step;
          if constexpr (kFold > 1) {
            multiply_folded(block, rows);
          } else if constexpr (kIsNarrow) {
            multiply_narrow(p, block, rows, panel, panels, scratch);
          } else {
            multiply_runs(p, block, rows, panels);
          }
        });
      }
      p.epilogue.run(p.epilogue.args, context, {sums, first, first + count, column, column_end});
    }
  };
  for_blocks(p, context, p.images * p.y.output * p.x.output, taps * p.group_channels, strips.count, body);
}
