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

// Some channels of one line of the result.
struct Line {
  const f32* pixels;  // At x = 0, in the first line of the image that it reads.
  const f32* filters;  // For that line.
  i64 lines;
  i64 last;  // Where the last vector starts, so that it ends with the channels.
};

// Neighbouring pixels that have the same taps share each load of the filters.
template <int kPixels, int kVectors>
INLINE void sum_pixels(const Convolution& p, const Line& line, i64 start, i64 first_tap, i64 end_tap, f32* out) {
  const i64 channels = p.channels;
  const i64 step = p.x.dilation * channels;
  const i64 stride = p.x.stride * channels;
  const auto offset = [&](int v) __attribute__((always_inline)) { return v + 1 < kVectors ? v * kLanes : line.last; };
  Vector sums[kPixels][kVectors] = {};
  const f32* pixels = line.pixels + start * channels + first_tap * step;
  const f32* filters = line.filters + first_tap * channels;
#pragma nounroll
  for (i64 i = line.lines; i > 0; --i) {
    const f32* pixel = pixels;
    const f32* filter = filters;
#pragma nounroll
    for (i64 j = first_tap; j < end_tap; ++j, pixel += step, filter += channels) {
#pragma unroll
      for (int v = 0; v < kVectors; ++v) {
        const Vector weights = *(const Vector*)(filter + offset(v));
#pragma unroll
        for (int n = 0; n < kPixels; ++n) {
          sums[n][v] = multiply_add<Vector>(*(const Vector*)(pixel + offset(v) + n * stride), weights, sums[n][v]);
        }
      }
    }
    pixels += p.y.dilation * p.x.input * channels;
    filters += p.x.taps * channels;
  }
#pragma unroll
  for (int n = 0; n < kPixels; ++n) {
#pragma unroll
    for (int v = 0; v < kVectors; ++v) *(Vector*)(out + n * Tile::kColumns + offset(v)) = sums[n][v];
  }
}

template <int kVectors>
static __attribute__((noinline)) void sum_rows(const Convolution& whole, Cursor at, i64 rows, i64 column,
                                               i64 last, f32* out) {
  constexpr int kPixels = kAccumulators < 6 ? 2 : kAccumulators < 8 || kVectors > 1 ? 4 : 8;
  const Convolution p = whole;  // Stores cannot change a copy.
  const i64 reach = ((kPixels - 1) * p.x.stride) + (p.x.taps - 1) * p.x.dilation;
  while (rows > 0) {
    const Taps y(p.y, at.y);
    const i64 top = at.image * p.y.input + y.start + y.first * p.y.dilation;
    const Line line = {p.input + top * p.x.input * p.channels + column,
                       (const f32*)p.panels + y.first * p.x.taps * p.channels + column, y.end - y.first, last};
    const i64 count = index_min(rows, at.width - at.x);
    for (i64 x = at.x, end = x + count; x < end;) {
      const i64 start = x * p.x.stride - p.x.padding;
      if (x + kPixels <= end && start >= 0 && start + reach < p.x.input) {
        sum_pixels<kPixels, kVectors>(p, line, start, 0, p.x.taps, out);
        x += kPixels;
        out += kPixels * Tile::kColumns;
      } else {
        const Taps taps(p.x, x++);
        sum_pixels<1, kVectors>(p, line, start, taps.first, taps.end, out);
        out += Tile::kColumns;
      }
    }
    rows -= count;
    at.Advance(count);
  }
}

KERNEL ingot_kernel(const i64* args, const Context* context) {
  const Convolution& p = *(const Convolution*)args;
  for_blocks(p, context, p.images * p.y.output * p.x.output, p.y.taps * p.x.taps,
             ceil_div(p.columns, Tile::kColumns),
             [&](i64 row, i64 rows, i64 first_strip, i64 end_strip, f32* scratch) {
               // A strip of under 16 channels writes before its rows.
               f32* sums = scratch + kLanes;
               const Cursor at(row, p.y.output, p.x.output);
               for (i64 strip = first_strip; strip < end_strip; ++strip) {
                 const i64 column = strip * Tile::kColumns;
                 const i64 count = index_min(Tile::kColumns, p.columns - column);
                 fetch_result(p.result, p.columns, {sums, row, row + rows, column, column + count});
                 if constexpr (kAccumulators >= 16) {
                   (count > 48   ? sum_rows<4>
                    : count > 32 ? sum_rows<3>
                    : count > 16 ? sum_rows<2>
                                 : sum_rows<1>)(p, at, rows, column, count - kLanes, sums);
                 } else {
                   for (i64 c = 0; c < count; c += kLanes) {
                     sum_rows<1>(p, at, rows, column, index_min(c, count - kLanes), sums);
                   }
                 }
                 p.epilogue.run(p.epilogue.args, context, {sums, row, row + rows, column, column + count});
               }
             });
}
