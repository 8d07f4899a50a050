// A 3x3 convolution by Winograd's F(2x2, 3x3): each patch of 2x2 results takes
// 16 products in place of 36. Its only constants are 1 and 1/2, so unlike the
// larger forms it rounds no worse than the direct sum. Needs 16 channels.

constexpr i64 kPoints = 16;
constexpr i64 kRun = 8;  // Patches that are finished together.

// One matrix for each point. The odd spacing keeps them in different sets of
// the cache.
struct Planes {
  METHOD Planes(f32* data, i64 rows, i64 width)
      : data(data), width(width), stride(ceil_div(rows * width, 64) * 64 + kLanes) {}
  METHOD f32* At(i64 point, i64 row) const { return data + point * stride + row * width; }
  METHOD f32* End() const { return At(kPoints, 0); }

  f32* data;
  i64 width;
  i64 stride;
};

INLINE void transform_inputs(const Convolution& p, Cursor at, i64 patches,
                             const Planes& planes, f32* zeros) {
  __builtin_memset(zeros, 0, p.channels * sizeof(f32));
  for (i64 patch = 0; patch < patches; ++patch, at.Advance(1)) {
    const f32* pixels[4][4];
    for (int i = 0; i < 4; ++i) {
      for (int j = 0; j < 4; ++j) {
        const f32* pixel = p.Pixel(at.image, 2 * at.y - p.y.padding + i, 2 * at.x - p.x.padding + j);
        pixels[i][j] = pixel == nullptr ? zeros : pixel;
      }
    }
    for (i64 next = 0; next < p.channels; next += kLanes) {
      const i64 c = index_min(next, p.channels - kLanes);
      Vector mixed[4][4];
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        const auto d = [&](int i) { return (const Vector*)(pixels[i][j] + c); };
        mixed[0][j] = *d(0) - *d(2);
        mixed[1][j] = *d(1) + *d(2);
        mixed[2][j] = *d(2) - *d(1);
        mixed[3][j] = *d(1) - *d(3);
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const auto v = [&](int j) { return (Vector*)(planes.At(4 * i + j, patch) + c); };
        *v(0) = mixed[i][0] - mixed[i][2];
        *v(1) = mixed[i][1] + mixed[i][2];
        *v(2) = mixed[i][2] - mixed[i][1];
        *v(3) = mixed[i][1] - mixed[i][3];
      }
    }
  }
}

using Results = f32[2][2 * kRun][Tile::kColumns];

// Returns whether all the results are finite.
INLINE bool transform_sums(const Planes& sums, i64 first, i64 patches, i64 panels,
                           Results& results) {
  Vector probe = 0;
  for (i64 patch = 0; patch < patches; ++patch) {
    for (i64 c = 0; c < panels * kLanes; c += kLanes) {
      Vector mixed[2][4];
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        const auto m = [&](int i) { return (const Vector*)(sums.At(4 * i + j, first + patch) + c); };
        mixed[0][j] = *m(0) + *m(1) + *m(2);
        mixed[1][j] = *m(1) - *m(2) - *m(3);
      }
      Vector total = 0;
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        const Vector left = mixed[i][0] + mixed[i][1] + mixed[i][2];
        const Vector right = mixed[i][1] - mixed[i][2] - mixed[i][3];
        *(Vector*)&results[i][2 * patch][c] = left;
        *(Vector*)&results[i][2 * patch + 1][c] = right;
        total += left + right;
      }
      probe += total * 0;
    }
  }
  return !__builtin_reduce_or(probe != probe);
}

// The transforms subtract, so they may turn an infinity into NaN, or overflow.
static __attribute__((noinline, cold)) void sum_directly(
    const Convolution& p, i64 image, i64 y, i64 x, i64 column, f32& result) {
  if (result * 0 == 0) return;
  const f32* filter = p.filters + column * p.channels * 9;
  result = 0;
  for (i64 tap = 0; tap < 9; ++tap) {
    const f32* pixel = p.Pixel(image, y - p.y.padding + tap / 3, x - p.x.padding + tap % 3);
    for (i64 c = 0; pixel != nullptr && c < p.channels && result == result; ++c) {
      result += pixel[c] * filter[c * 9 + tap];
    }
  }
}

INLINE void finish_strip(const Convolution& p, const Context* context, Cursor at,
                         i64 patches, i64 strip, const Planes& sums) {
  const i64 column = strip * Tile::kColumns;
  const i64 columns = index_min(Tile::kColumns, p.columns - column);
  for (i64 patch = 0; patch < patches;) {
    const i64 run = index_min(index_min(kRun, patches - patch), at.width - at.x);
    alignas(64) Results results;
    const bool finite = transform_sums(sums, patch, run, panels_in(strip, p.columns), results);
    const i64 x = 2 * at.x;
    const i64 pixels = index_min(2 * run, p.x.output - x);
    for (i64 i = 0, y = 2 * at.y; i < 2 && y < p.y.output; ++i, ++y) {
      for (i64 j = 0; !finite && j < pixels * columns; ++j) {
        sum_directly(p, at.image, y, x + j / columns, column + j % columns,
                     results[i][j / columns][j % columns]);
      }
      const i64 row = (at.image * p.y.output + y) * p.x.output + x;
      p.epilogue.run(p.epilogue.args, context,
                     {results[i][0], row, row + pixels, column, column + columns});
    }
    patch += run;
    at.Advance(run);
  }
}

KERNEL ingot_kernel(const i64* args, const Context* context) {
  const Convolution& p = *(const Convolution*)args;
  const i64 height = ceil_div(p.y.output, 2);
  const i64 width = ceil_div(p.x.output, 2);
  const i64 panel_size = p.channels * kLanes;
  const auto filters_at = [&](i64 point, i64 strip) {
    return p.panels + (point * ceil_div(p.columns, kLanes) + strip * kStripPanels) * panel_size;
  };
  for_blocks(
      p, context, p.images * height * width, kPoints * p.channels,
      [&](i64 first, i64 patches, i64 first_strip, i64 end_strip, f32* scratch) {
        const Cursor at(first, height, width);
        const Planes sums(scratch, patches, Tile::kColumns);
        const Planes inputs(sums.End(), patches, p.channels);
        transform_inputs(p, at, patches, inputs, inputs.End());
        for (i64 strip = first_strip; strip < end_strip; ++strip) {
          for (i64 point = 0; point < kPoints; ++point) {
            const f32* next = point + 1 < kPoints
                                  ? filters_at(point + 1, strip)
                                  : filters_at(0, strip + 1 < end_strip ? strip + 1 : first_strip);
            multiply_strip(p.multiply,
                           {inputs.At(point, 0), p.channels, patches, filters_at(point, strip),
                            panel_size, panels_in(strip, p.columns), p.channels, next},
                           sums.At(point, 0));
          }
          finish_strip(p, context, at, patches, strip, sums);
        }
      });
}
