// Transforms 3x3 filters for winograd.inc. library_arguments.cc describes Filters.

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
      transform_filters(taps, (Vector*)p.target + i, plane);
    }
  });
}
