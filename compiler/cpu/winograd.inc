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

template <class Pixels>
INLINE void transform_patch(const Pixels& pixels, i64 channels, const Planes planes, i64 patch) {
#pragma nounroll
  for (i64 next = 0; next < channels; next += kLanes) {
    const i64 c = index_min(next, channels - kLanes);
    Vector mixed[4][4];
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      const auto d = [&](int i) { return (const Vector*)(pixels(i, j) + c); };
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

INLINE void transform_inputs(const Convolution& p, Cursor at, i64 patches,
                             const Planes& planes, f32* zeros) {
  __builtin_memset(zeros, 0, p.channels * sizeof(f32));
  for (i64 patch = 0; patch < patches; ++patch, at.Advance(1)) {
    const i64 top = 2 * at.y - p.y.padding;
    const i64 left = 2 * at.x - p.x.padding;
    const f32* corner = p.Pixel(at.image, top, left);
    if (corner != nullptr && top + 4 <= p.y.input && left + 4 <= p.x.input) {
      const i64 channels = p.channels;
      const i64 line = p.x.input * channels;
      transform_patch([=](int i, int j) { return corner + i * line + j * channels; }, channels, planes, patch);
      continue;
    }
    const f32* pixels[4][4];
    for (int i = 0; i < 4; ++i) {
      for (int j = 0; j < 4; ++j) {
        const f32* pixel = p.Pixel(at.image, top + i, left + j);
        pixels[i][j] = pixel == nullptr ? zeros : pixel;
      }
    }
    transform_patch([&](int i, int j) { return pixels[i][j]; }, p.channels, planes, patch);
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

INLINE f32 filter_at(const Convolution& p, i64 column, i64 row) {
  if constexpr (!kIsNarrow) return p.filters[column * p.group_channels * 9 + row];
  Vector wide;
  NarrowPanel(p, column / kLanes).Read(row, wide);
  return wide[column % kLanes];
}

// The transforms subtract, so they may turn an infinity into NaN, or overflow.
static __attribute__((noinline, cold)) void sum_directly(
    const Convolution& p, i64 image, i64 y, i64 x, i64 column, f32& result) {
  if (result * 0 == 0) return;
  result = 0;
  for (i64 tap = 0; tap < 9; ++tap) {
    const f32* pixel = p.Pixel(image, y - p.y.padding + tap / 3, x - p.x.padding + tap % 3);
    for (i64 c = 0; pixel != nullptr && c < p.group_channels && result == result; ++c) {
      result += pixel[column / p.group_columns * p.group_channels + c] * filter_at(p, column, c * 9 + tap);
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

INLINE void multiply_points(const Convolution& p, const Planes& inputs, i64 patches, i64 strip,
                            i64 next_strip, const Planes& sums) {
  const i64 panel_size = p.group_channels * kLanes;
  const auto filters_at = [&](i64 point, i64 panel) {
    return (const f32*)p.panels + (point * ceil_div(p.columns, kLanes) + panel) * panel_size;
  };
  const i64 first = strip * kStripPanels;
  const i64 end = first + panels_in(strip, p.columns);
  const i64 group_panels = ceil_div(p.group_columns, kLanes);
  for (i64 panel = first, group = first / group_panels; panel < end; panel = ++group * group_panels) {
    const i64 panels = index_min(end, (group + 1) * group_panels) - panel;
    const i64 next_panel = panel + panels < end ? panel + panels : next_strip * kStripPanels;
    for (i64 point = 0; point < kPoints; ++point) {
      const f32* next = point + 1 < kPoints ? filters_at(point + 1, panel) : filters_at(0, next_panel);
      multiply_strip(p.multiply,
                     {inputs.At(point, 0) + group * p.group_channels, p.channels, patches,
                      filters_at(point, panel), panel_size, panels, p.group_channels, next},
                     sums.At(point, 0) + (panel - first) * kLanes);
    }
  }
}

constexpr i64 kBlockChannels = 64;
constexpr i64 kPointVectors = kStripPanels * kBlockChannels + 1;  // Odd, as in Planes.
constexpr i64 kWidenedFloats = kIsNarrow ? kPoints * kPointVectors * kLanes : 0;

static __attribute__((noinline)) void widen_filters(const Convolution& p, i64 panel, i64 first,
                                                    i64 count, Vector* points) {
  const NarrowPanel filters(p, panel);
#pragma nounroll
  for (i64 c = 0; c < count; ++c) {
    Vector taps[9];
#pragma unroll
    for (int tap = 0; tap < 9; ++tap) filters.Read((first + c) * 9 + tap, taps[tap]);
    transform_filters(taps, points + c, kPointVectors);
  }
}

INLINE void multiply_narrow_points(const Convolution& p, const Planes& inputs, i64 patches, i64 strip,
                                   i64 next_strip, Vector* widened, const Planes& sums) {
  const i64 panels = panels_in(strip, p.columns);
  const i64 tiles = ceil_div(patches, kTileRows);
  const i64 step = ceil_div(9 * kStripPanels * Format::kGroupBytes / Format::kGroup, kPoints * tiles);
  const char* ahead = p.panels + next_strip * kStripPanels * p.panel_bytes;
  for (i64 c = 0; c < p.channels; c += kBlockChannels) {
    const i64 count = index_min(kBlockChannels, p.channels - c);
    for (i64 j = 0; j < panels; ++j) {
      widen_filters(p, strip * kStripPanels + j, c, count, widened + j * kBlockChannels);
    }
    for (i64 point = 0; point < kPoints; ++point, ahead += count * tiles * step) {
      p.multiply({.a = inputs.At(point, 0) + c,
                  .a_row = p.channels,
                  .a_step = 1,
                  .b = (const f32*)(widened + point * kPointVectors),
                  .b_panel = kBlockChannels * kLanes,
                  .b_step = kLanes,
                  .c = sums.At(point, 0),
                  .depth = count,
                  .accumulate = c > 0,
                  .ahead = ahead,
                  .ahead_step = step},
                 patches, panels);
    }
  }
}

KERNEL ingot_kernel(const i64* args, const Context* context) {
  const Convolution& p = *(const Convolution*)args;
  const i64 height = ceil_div(p.y.output, 2);
  const i64 width = ceil_div(p.x.output, 2);
  for_blocks(p, context, p.images * height * width, kPoints * p.group_channels,
             ceil_div(p.columns, Tile::kColumns),
             [&](i64 first, i64 patches, i64 first_strip, i64 end_strip, f32* scratch) {
               const Cursor at(first, height, width);
               const Planes sums(scratch + kWidenedFloats, patches, Tile::kColumns);
               const Planes inputs(sums.End(), patches, p.channels);
               transform_inputs(p, at, patches, inputs, inputs.End());
               for (i64 strip = first_strip; strip < end_strip; ++strip) {
                 const i64 next = strip + 1 < end_strip ? strip + 1 : first_strip;
                 if constexpr (kIsNarrow) {
                   multiply_narrow_points(p, inputs, patches, strip, next, (Vector*)scratch, sums);
                 } else {
                   multiply_points(p, inputs, patches, strip, next, sums);
                 }
                 finish_strip(p, context, at, patches, strip, sums);
               }
             });
}
