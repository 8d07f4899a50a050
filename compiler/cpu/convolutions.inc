// What the two convolutions share. library_arguments.cc describes Convolution.

// Filters of f32 come as the kernel multiplies them. Narrow ones come as they are
// stored, with rows that go by channel and then by tap, and are widened a block
// at a time into the start of the thread's scratch.
constexpr bool kIsNarrow = !__is_same(Format, F32);

// One panel of narrow filters.
struct NarrowPanel {
  METHOD NarrowPanel(const Convolution& p, i64 panel)
      : codes(p.panels + panel * p.panel_bytes), scales(p.scales + panel * p.scales_panel) {}

  METHOD void Read(u64 row, Vector& wide) const {
    const u64 group = row / Format::kGroup;
    wide = Format::Widen(codes + group * Format::kGroupBytes, row % Format::kGroup) *
           Format::Scale(scales, group);
  }

  const char* codes;
  const char* scales;
};

// A place in row-major images, which steps on without dividing.
struct Cursor {
  METHOD Cursor(i64 flat, i64 height, i64 width)
      : height(height), width(width), image(flat / width / height),
        y(flat / width % height), x(flat % width) {}

  // No further than the end of the line.
  METHOD void Advance(i64 count) {
    if ((x += count) < width) return;
    x = 0;
    if (++y < height) return;
    y = 0;
    ++image;
  }

  i64 height;
  i64 width;
  i64 image;
  i64 y;
  i64 x;
};

// Calls body(row, rows, first_strip, end_strip, scratch) over all the work.
template <class Body>
INLINE void for_blocks(const Convolution& p, const Context* context, i64 rows,
                       i64 depth, i64 strips, const Body& body) {
  if (rows == 0 || p.columns == 0) return;
  const RowBlocks blocks(rows, p.block_rows, strips, context->threads);
  // Each share of the strips repeats the preparation of its block. A depthwise
  // convolution has none, and divides a small image as the product before it did.
  const bool by_channels = p.group_columns == 1 && rows < kFewestOwnRows * context->threads;
  const bool by_rows = blocks.count % context->threads == 0 || blocks.count > 4 * context->threads;
  const i64 shares = by_rows && !by_channels ? 1 : index_min(strips, context->threads);
  for_ranges(context, shares * blocks.count, blocks.rows * depth * p.columns / shares,
             [&](i64 begin, i64 end, i64 thread) __attribute__((noinline)) {
               for (i64 i = begin; i < end; ++i) {
                 const i64 row = i % blocks.count * blocks.rows;
                 const i64 share = i / blocks.count;
                 body(row, index_min(blocks.rows, rows - row), strips * share / shares,
                      strips * (share + 1) / shares, p.scratch + thread * p.scratch_stride);
               }
             });
}
