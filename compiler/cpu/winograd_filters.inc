// The transform of 3x3 filters, for winograd.inc.

// From three taps to four points.
INLINE void spread(const Vector& a, const Vector& b, const Vector& c, Vector* points, i64 stride) {
  points[0] = a;
  points[stride] = (a + b + c) * 0.5F;
  points[2 * stride] = (a - b + c) * 0.5F;
  points[3 * stride] = c;
}

// From nine taps to sixteen points.
INLINE void transform_filters(const Vector* taps, Vector* points, i64 stride) {
  Vector half[4][3];
#pragma unroll
  for (int j = 0; j < 3; ++j) spread(taps[j], taps[3 + j], taps[6 + j], &half[0][j], 3);
#pragma unroll
  for (int j = 0; j < 4; ++j) spread(half[j][0], half[j][1], half[j][2], points + 4 * j * stride, stride);
}
