// A depthwise convolution of images in memory.

struct StoredImages {
  METHOD const f32* At(i64 image, i64 y) const { return Below(first, image * height + y); }
  METHOD const f32* Below(const f32* pixel, i64 lines) const { return pixel + lines * line; }

  const f32* first;
  i64 pitch;
  i64 line;
  i64 height;
};

KERNEL ingot_kernel(const i64* args, const Context* context) {
  const Convolution& p = *(const Convolution*)args;
  for_blocks(p, context, p.images * p.y.output * p.x.output, p.y.taps * p.x.taps,
             ceil_div(p.columns, Tile::kColumns),
             [&](i64 row, i64 rows, i64 first_strip, i64 end_strip, f32* scratch) {
               const Cursor at(row, p.y.output, p.x.output);
               for (i64 strip = first_strip; strip < end_strip; ++strip) {
                 const i64 column = strip * Tile::kColumns;
                 const StoredImages images = {p.input + column, p.channels, p.x.input * p.channels, p.y.input};
                 finish_rows(p, context, images, at, row, rows, column, scratch);
               }
             });
}
