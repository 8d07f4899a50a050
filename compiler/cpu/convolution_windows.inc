// Copies what a block of pixels reads, with its padding, to where it stays in the cache.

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

// Whole stretches of the image's lines, one copy for each row of taps, in which the windows overlap.
INLINE void gather_lines(const Convolution& p, i64 first, i64 count, i64 line_floats, f32* lines) {
  const f32* limit = p.input + p.images * p.y.input * p.x.input * p.channels;
  for (i64 i = 0; i < p.y.taps; ++i) {
    f32* out = lines + i * line_floats;
    Cursor at(first, p.y.output, p.x.output);
    for (i64 left = count, pixels = 0; left > 0; left -= pixels, at.Advance(pixels)) {
      pixels = index_min(left, at.width - at.x);
      const i64 start = at.x * p.x.stride - p.x.padding;
      const i64 length = (pixels - 1) * p.x.stride + (p.x.taps - 1) * p.x.dilation + 1;
      const i64 before = index_min(index_max(-start, 0), length);
      const i64 inside = index_max(index_min(length, p.x.input - start) - before, 0);
      const i64 y = at.y * p.y.stride - p.y.padding + i * p.y.dilation;
      out = append(out, nullptr, before * p.channels, limit);
      out = append(out, p.Pixel(at.image, y, start + before), inside * p.channels, limit);
      out = append(out, nullptr, (length - before - inside) * p.channels, limit);
    }
  }
}

// How the copy is laid out. That follows from the sizes alone, so no result depends on the threads.
struct Windows {
  METHOD explicit Windows(const Convolution& p) : span((p.x.taps - 1) * p.x.dilation + 1) {
    // Each line is a product of its own, so a short one would be all ragged tiles.
    constexpr i64 kShortestLine = 12;
    const i64 most_lines = p.block_rows / index_max(p.x.output, 1) + 2;
    const i64 most_pixels = p.block_rows * p.x.stride + most_lines * span;
    are_lines = !kIsNarrow && p.x.output >= kShortestLine && most_pixels <= p.block_rows * p.x.taps;
    pixel = p.channels * (are_lines ? p.x.stride : p.y.taps * p.x.taps);
    x_tap = p.channels * (are_lines ? p.x.dilation : 1);
    y_tap = p.channels * (are_lines ? most_pixels : p.x.taps);
    const bool joins_x = x_tap == p.group_channels;
    const bool joins_y = joins_x && !are_lines;
    x_runs = joins_x ? 1 : p.x.taps;
    y_runs = joins_y ? 1 : p.y.taps;
    run = p.group_channels * (joins_x ? p.x.taps : 1) * (joins_y ? p.y.taps : 1);
  }

  METHOD void Gather(const Convolution& p, i64 first, i64 count, f32* out, i64* run_starts) const {
    are_lines ? gather_lines(p, first, count, y_tap, out) : gather_windows(p, first, count, out);
#pragma clang loop vectorize(disable) unroll(disable)
    for (i64 i = 0; i < y_runs; ++i) {
#pragma clang loop vectorize(disable) unroll(disable)
      for (i64 j = 0; j < x_runs; ++j) *run_starts++ = i * y_tap + j * x_tap;
    }
  }

  // Calls body(offset, row, rows) for each stretch of the block whose windows are evenly spaced.
  template <class Body>
  METHOD void ForStretches(const Convolution& p, i64 first, i64 count, const Body& body) const {
    i64 room = are_lines ? p.x.output - first % p.x.output : count;
    for (i64 row = 0, offset = 0; row < count; room = p.x.output) {
      const i64 rows = index_min(room, count - row);
      body(offset, row, rows);
      offset += (rows - 1) * pixel + span * p.channels;
      row += rows;
    }
  }

  i64 span;
  bool are_lines;
  // The floats from one window to the next, and from one tap to the next.
  i64 pixel;
  i64 x_tap;
  i64 y_tap;
  // A group's part of a window is so many runs of memory, of `run` floats each.
  i64 x_runs;
  i64 y_runs;
  i64 run;
};
