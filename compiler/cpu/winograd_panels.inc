// Transforms 3x3 filters for winograd.inc. library_arguments.cc describes Filters.

// From three taps to four points.
INLINE void spread(const Vector& a, const Vector& b, const Vector& c, Vector* points, i64 stride) {
  points[0] = a;
  points[stride] = (a + b + c) * 0.5F;
  points[2 * stride] = (a - b + c) * 0.5F;
  points[3 * stride] = c;
}

KERNEL ingot_kernel(const i64* args, const Context* context) {
  const Filters& p = *(const Filters*)args;
  const i64 plane = ceil_div(p.count, kLanes) * p.channels;
  for_ranges(context, plane, 512, [&](i64 begin, i64 end, i64) __attribute__((noinline)) {
    for (i64 i = begin; i < end; ++i) {
      const i64 first = i / p.channels * kLanes;
      Vector taps[9] = {};
#pragma nounroll
      for (i64 lane = 0; lane < index_min(kLanes, p.count - first); ++lane) {
        const f32* filter = p.source + ((first + lane) * p.channels + i % p.channels) * 9;
        for (int tap = 0; tap < 9; ++tap) ((f32*)&taps[tap])[lane] = filter[tap];
      }
      Vector half[4][3];
      for (int j = 0; j < 3; ++j) spread(taps[j], taps[3 + j], taps[6 + j], &half[0][j], 3);
      for (int j = 0; j < 4; ++j) {
        spread(half[j][0], half[j][1], half[j][2], (Vector*)p.target + 4 * j * plane + i, plane);
      }
    }
  });
}
