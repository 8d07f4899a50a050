// The sums of a convolution with one filter for each of at least 16 channels. `panels`
// holds the filters as [taps, channels]. Taps in the padding are skipped.
//
// An Image says where the pixels of one strip of channels are. It has `pitch`, the floats
// between pixels, `At(image, y)`, and `Below(pixel, lines)`.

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
template <int kPixels, int kVectors, class Image>
INLINE void sum_pixels(const Convolution& p, const Image& image, const Line& line, i64 start, i64 first_tap,
                       i64 end_tap, f32* out) {
  const i64 channels = p.channels;
  const i64 step = p.x.dilation * image.pitch;
  const i64 stride = p.x.stride * image.pitch;
  const auto offset = [&](int v) __attribute__((always_inline)) { return v + 1 < kVectors ? v * kLanes : line.last; };
  Vector sums[kPixels][kVectors] = {};
  const f32* pixels = line.pixels + start * image.pitch + first_tap * step;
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
    pixels = image.Below(pixels, p.y.dilation);
    filters += p.x.taps * channels;
  }
#pragma unroll
  for (int n = 0; n < kPixels; ++n) {
#pragma unroll
    for (int v = 0; v < kVectors; ++v) *(Vector*)(out + n * Tile::kColumns + offset(v)) = sums[n][v];
  }
}

template <int kVectors, class Image>
static __attribute__((noinline)) void sum_rows(const Convolution& whole, const Image& strip, Cursor at, i64 rows,
                                               i64 column, i64 last, f32* out) {
  constexpr int kPixels = kAccumulators < 6 ? 2 : kAccumulators < 8 || kVectors > 1 ? 4 : 8;
  const Convolution p = whole;  // Stores cannot change a copy.
  const Image image = strip;
  const i64 reach = ((kPixels - 1) * p.x.stride) + (p.x.taps - 1) * p.x.dilation;
  while (rows > 0) {
    const Taps y(p.y, at.y);
    const Line line = {image.At(at.image, y.start + y.first * p.y.dilation),
                       (const f32*)p.panels + y.first * p.x.taps * p.channels + column, y.end - y.first, last};
    const i64 count = index_min(rows, at.width - at.x);
    for (i64 x = at.x, end = x + count; x < end;) {
      const i64 start = x * p.x.stride - p.x.padding;
      if (x + kPixels <= end && start >= 0 && start + reach < p.x.input) {
        sum_pixels<kPixels, kVectors>(p, image, line, start, 0, p.x.taps, out);
        x += kPixels;
        out += kPixels * Tile::kColumns;
      } else {
        const Taps taps(p.x, x++);
        sum_pixels<1, kVectors>(p, image, line, start, taps.first, taps.end, out);
        out += Tile::kColumns;
      }
    }
    rows -= count;
    at.Advance(count);
  }
}

// Sums and finishes some rows of the strip that starts at `column`.
template <class Image>
INLINE void finish_rows(const Convolution& p, const Context* context, const Image& image, const Cursor& at, i64 row,
                        i64 rows, i64 column, f32* scratch) {
  // A strip of under 16 channels writes before its rows.
  f32* sums = scratch + kLanes;
  const i64 count = index_min(Tile::kColumns, p.columns - column);
  const Tile tile = {sums, row, row + rows, column, column + count};
  fetch_result(p.result, p.columns, tile);
  if constexpr (kAccumulators >= 16) {
    (count > 48   ? sum_rows<4, Image>
     : count > 32 ? sum_rows<3, Image>
     : count > 16 ? sum_rows<2, Image>
                  : sum_rows<1, Image>)(p, image, at, rows, column, count - kLanes, sums);
  } else {
    for (i64 c = 0; c < count; c += kLanes) {
      sum_rows<1>(p, image, at, rows, column, index_min(c, count - kLanes), sums);
    }
  }
  p.epilogue.run(p.epilogue.args, context, tile);
}
