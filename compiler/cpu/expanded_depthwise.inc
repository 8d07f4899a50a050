// A product and then a depthwise convolution, a strip of channels at a time. Of the image
// between them, a thread keeps only the lines that one line of the result reads.
// library_arguments.cc describes Expansion.

// Line y takes the place of line y - count.
struct Ring {
  static constexpr i64 pitch = Tile::kColumns;

  METHOD f32* At(i64, i64 y) const { return first + y % count * line; }
  METHOD const f32* Below(const f32* pixel, i64 lines) const {
    pixel += lines * line;
    return pixel < first + count * line ? pixel : pixel - count * line;
  }

  f32* first;
  i64 line;
  i64 count;
};

INLINE void expand_line(const Expansion& e, const Convolution& p, const Context* context, i64 line, i64 strip,
                        f32* out) {
  constexpr i64 kMostRows = 60;  // They stay in the first cache for the epilogue.
  const i64 column = strip * Tile::kColumns;
  const i64 end = (line + 1) * p.x.input;
  for (i64 row = line * p.x.input; row < end; row += kMostRows, out += kMostRows * Ring::pitch) {
    const i64 rows = index_min(kMostRows, end - row);
    const f32* a = e.a + row * e.a_row;
    p.multiply({.a = a,
                .a_row = e.a_row,
                .a_step = 1,
                .b = e.b + strip * kStripPanels * e.b_panel,
                .b_panel = e.b_panel,
                .b_step = kLanes,
                .c = out,
                .depth = e.depth,
                .ahead = (const char*)(a + rows * e.a_row),
                .ahead_step = 4 * kTileRows},
               rows, panels_in(strip, p.columns));
    e.epilogue.run(e.epilogue.args, context,
                   {out, row, row + rows, column, index_min(column + Tile::kColumns, p.columns)});
  }
}

// Lines `first_y` to `end_y` of one image of the result.
INLINE void finish_band(const Expansion& e, const Convolution& p, const Context* context, i64 image, i64 first_y,
                        i64 end_y, i64 strip, i64 thread) {
  // A strip of under 16 channels reads before its pixels.
  const Ring ring = {(f32*)p.input + thread * e.ring_stride + kLanes, p.x.input * Ring::pitch,
                     (p.y.taps - 1) * p.y.dilation + 1};
  i64 next = 0;
  for (i64 y = first_y; y < end_y; ++y) {
    const i64 top = y * p.y.stride - p.y.padding;
    for (next = index_max(next, top); next < index_min(top + ring.count, p.y.input); ++next) {
      expand_line(e, p, context, image * p.y.input + next, strip, ring.At(image, next));
    }
    const i64 first_row = (image * p.y.output + y) * p.x.output;
    Cursor at(first_row, p.y.output, p.x.output);
    for (; at.x < p.x.output; at.x += p.block_rows) {
      finish_rows(p, context, ring, at, first_row + at.x, index_min(p.block_rows, p.x.output - at.x),
                  strip * Tile::kColumns, p.scratch + thread * p.scratch_stride);
    }
  }
}

// Enough to occupy the threads evenly, unless they would be mostly the lines that they share.
INLINE i64 bands_in_an_image(const Convolution& p, i64 threads) {
  constexpr i64 kMostLines = 256;  // A call can be cancelled only between tasks.
  const i64 shared = index_max((p.y.taps - 1) * p.y.dilation + 1 - p.y.stride, 1);
  i64 bands = ceil_div(p.y.output, kMostLines);
  while (p.images * bands % threads != 0 && p.images * bands < 8 * threads && 2 * shared * (bands + 1) <= p.y.input &&
         bands < p.y.output) {
    ++bands;
  }
  return bands;
}

KERNEL ingot_kernel(const i64* args, const Context* context) {
  const Expansion& e = *(const Expansion*)args;
  const Convolution& p = *(const Convolution*)(args + e.convolution);
  if (p.images == 0 || p.y.output == 0 || p.x.output == 0) return;
  const i64 strips = ceil_div(p.columns, Tile::kColumns);
  const i64 bands = bands_in_an_image(p, context->threads);
  const i64 work = p.y.input * p.x.input / bands * Tile::kColumns * (e.depth + kLanes);
  for_ranges(context, p.images * bands * strips, work, [&](i64 begin, i64 end, i64 thread) __attribute__((noinline)) {
    for (i64 i = begin; i < end; ++i) {
      const i64 band = i / strips % bands;
      finish_band(e, p, context, i / strips / bands, p.y.output * band / bands, p.y.output * (band + 1) / bands,
                  i % strips, thread);
    }
  });
}
