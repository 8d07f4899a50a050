// Any convolution: gathers the windows of a block of pixels as rows, and
// multiplies them by the filters while they are in the cache.

// Writes whole Vectors, so up to 15 elements too many. A null source is zeros.
INLINE f32* append(f32* target, const f32* source, i64 count, const f32* limit) {
  if (source == nullptr) {
#pragma nounroll
    for (i64 i = 0; i < count; i += kLanes) *(Vector*)(target + i) = 0;
  } else if (limit - source >= count + kLanes) {
#pragma nounroll
    for (i64 i = 0; i < count; i += kLanes) *(Vector*)(target + i) = *(const Vector*)(source + i);
  } else {
#pragma clang loop vectorize(disable) unroll(disable)
    for (i64 i = 0; i < count; ++i) target[i] = source[i];
  }
  return target + count;
}

INLINE void gather_windows(const Convolution& p, i64 first, i64 count, f32* out) {
  const f32* limit = p.input + p.images * p.y.input * p.x.input * p.channels;
  Cursor at(first, p.y.output, p.x.output);
  for (; count > 0; --count, at.Advance(1)) {
    const i64 left = at.x * p.x.stride - p.x.padding;
    // Adjacent taps inside the image are one run of memory.
    const bool is_run = p.x.dilation == 1 && left >= 0 && left + p.x.taps <= p.x.input;
    const i64 run = is_run ? p.x.taps : 1;
    for (i64 i = 0; i < p.y.taps; ++i) {
      const i64 y = at.y * p.y.stride - p.y.padding + i * p.y.dilation;
      for (i64 j = 0; j < p.x.taps; j += run) {
        out = append(out, p.Pixel(at.image, y, left + j * p.x.dilation), run * p.channels, limit);
      }
    }
  }
}

constexpr i64 kBlockDepth = 512;
constexpr i64 kWidenedFloats = kIsNarrow ? kBlockDepth * Tile::kColumns : 0;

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

INLINE void multiply_windows(const Convolution& p, const f32* windows, i64 rows, i64 strip,
                             i64 next_strip, f32* widened, f32* sums) {
  const i64 depth = p.y.taps * p.x.taps * p.channels;
  const i64 panels = panels_in(strip, p.columns);
  const char* next = p.panels + next_strip * kStripPanels * p.panel_bytes;
  if constexpr (!kIsNarrow) {
    const f32* filters = (const f32*)p.panels + strip * depth * Tile::kColumns;
    return multiply_strip(
        p.multiply, {windows, depth, rows, filters, depth * kLanes, panels, depth, (const f32*)next}, sums);
  }
  const i64 tiles = ceil_div(rows, kTileRows);
  const i64 step = ceil_div(kStripPanels * Format::kGroupBytes / Format::kGroup, tiles);
  for (i64 k = 0; k < depth; k += kBlockDepth) {
    const i64 count = index_min(kBlockDepth, depth - k);
    for (i64 j = 0; j < panels; ++j) {
      widen_filters(p, strip * kStripPanels + j, k, count, (Vector*)widened + j * count);
    }
    p.multiply({.a = windows + k,
                .a_row = depth,
                .a_step = 1,
                .b = widened,
                .b_panel = count * kLanes,
                .b_step = kLanes,
                .c = sums,
                .depth = count,
                .accumulate = k > 0,
                .ahead = next + k * tiles * step,
                .ahead_step = step},
               rows, panels);
  }
}

KERNEL ingot_kernel(const i64* args, const Context* context) {
  const Convolution& p = *(const Convolution*)args;
  const i64 depth = p.y.taps * p.x.taps * p.channels;
  for_blocks(p, context, p.images * p.y.output * p.x.output, depth,
             [&](i64 row, i64 rows, i64 first_strip, i64 end_strip, f32* scratch) {
               f32* sums = scratch + kWidenedFloats;
               f32* windows = sums + p.block_rows * Tile::kColumns;
               gather_windows(p, row, rows, windows);
               for (i64 strip = first_strip; strip < end_strip; ++strip) {
                 const i64 next = strip + 1 < end_strip ? strip + 1 : first_strip;
                 multiply_windows(p, windows, rows, strip, next, scratch, sums);
                 const i64 column = strip * Tile::kColumns;
                 p.epilogue.run(p.epilogue.args, context,
                                {sums, row, row + rows, column,
                                 index_min(column + Tile::kColumns, p.columns)});
               }
             });
}
