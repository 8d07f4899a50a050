// A convolution with one filter for each of at least 16 channels. `panels` holds
// the filters as [taps, channels]. Taps in the padding are skipped.

// The taps that lie inside the image, for one place along an axis.
struct Taps {
  METHOD Taps(const Axis& axis, i64 place) : start(place * axis.stride - axis.padding) {
    const i64 room = axis.input - start;
    first = start >= 0 ? 0 : axis.dilation == 1 ? -start : ceil_div(-start, axis.dilation);
    end = index_min(axis.taps, room <= 0 || axis.dilation == 1 ? room : ceil_div(room, axis.dilation));
  }

  i64 start;  // Where tap 0 lies.
  i64 first;
  i64 end;
};

// The last vector starts at `last`, so that it ends with the channels.
template <int kVectors>
static __attribute__((noinline)) void sum_pixels(const Convolution& p, i64 row, i64 rows, i64 column,
                                                 i64 last, f32* out) {
  const i64 channels = p.channels;
  const i64 step = p.x.dilation * channels;
  const auto offset = [=](int v) __attribute__((always_inline)) { return v + 1 < kVectors ? v * kLanes : last; };
  for (Cursor at(row, p.y.output, p.x.output); rows > 0; --rows, at.Advance(1), out += Tile::kColumns) {
    const Taps y(p.y, at.y), x(p.x, at.x);
    Vector sums[kVectors] = {};
    for (i64 i = y.first; i < y.end; ++i) {
      const i64 line = (at.image * p.y.input + y.start + i * p.y.dilation) * p.x.input;
      const f32* pixel = p.input + (line + x.start) * channels + x.first * step + column;
      const f32* filter = (const f32*)p.panels + (i * p.x.taps + x.first) * channels + column;
#pragma nounroll
      for (i64 j = x.first; j < x.end; ++j, pixel += step, filter += channels) {
#pragma unroll
        for (int v = 0; v < kVectors; ++v) {
          sums[v] = multiply_add<Vector>(*(const Vector*)(pixel + offset(v)),
                                         *(const Vector*)(filter + offset(v)), sums[v]);
        }
      }
    }
#pragma unroll
    for (int v = 0; v < kVectors; ++v) *(Vector*)(out + offset(v)) = sums[v];
  }
}

KERNEL ingot_kernel(const i64* args, const Context* context) {
  const Convolution& p = *(const Convolution*)args;
  for_blocks(p, context, p.images * p.y.output * p.x.output, p.y.taps * p.x.taps,
             [&](i64 row, i64 rows, i64 first_strip, i64 end_strip, f32* scratch) {
               // A strip of under 16 channels writes before its rows.
               f32* sums = scratch + kLanes;
               for (i64 strip = first_strip; strip < end_strip; ++strip) {
                 const i64 column = strip * Tile::kColumns;
                 const i64 count = index_min(Tile::kColumns, p.columns - column);
                 (count > 48   ? sum_pixels<4>
                  : count > 32 ? sum_pixels<3>
                  : count > 16 ? sum_pixels<2>
                               : sum_pixels<1>)(p, row, rows, column, count - kLanes, sums);
                 p.epilogue.run(p.epilogue.args, context, {sums, row, row + rows, column, column + count});
               }
             });
}
