// Transposes a matrix, in squares that fit the registers.

template <int kSide, int... kLane>
INLINE void transpose_square(const f32* source, i64 source_row, f32* target, i64 target_row) {
  typedef f32 Row __attribute__((ext_vector_type(kSide), aligned(4)));
  Row rows[kSide];
#pragma unroll
  for (int i = 0; i < kSide; ++i) rows[i] = *(const Row*)(source + i * source_row);
  // Each round interleaves the upper half of the rows with the lower.
#pragma unroll
  for (int round = 1; round < kSide; round *= 2) {
    Row mixed[kSide];
#pragma unroll
    for (int i = 0; i < kSide / 2; ++i) {
      const Row upper = rows[i], lower = rows[i + kSide / 2];
      mixed[2 * i] = __builtin_shufflevector(upper, lower, (kLane / 2 + kLane % 2 * kSide)...);
      mixed[2 * i + 1] = __builtin_shufflevector(upper, lower, ((kSide + kLane) / 2 + kLane % 2 * kSide)...);
    }
#pragma unroll
    for (int i = 0; i < kSide; ++i) rows[i] = mixed[i];
  }
#pragma unroll
  for (int i = 0; i < kSide; ++i) *(Row*)(target + i * target_row) = rows[i];
}

// The last squares overlap those before them.
template <int kSide, int... kLane>
INLINE void transpose_squares(const f32* source, i64 source_row, i64 rows, i64 columns, f32* target, i64 target_row) {
#pragma nounroll
  for (i64 next_row = 0; next_row < rows; next_row += kSide) {
#pragma nounroll
    for (i64 next_column = 0; next_column < columns; next_column += kSide) {
      const i64 i = index_min(next_row, rows - kSide), j = index_min(next_column, columns - kSide);
      transpose_square<kSide, kLane...>(source + i * source_row + j, source_row, target + j * target_row + i, target_row);
    }
  }
}

// target[j][i] = source[i][j], for `rows` by `columns` elements.
static __attribute__((noinline)) void transpose(const f32* source, i64 source_row, i64 rows, i64 columns,
                                                f32* target, i64 target_row) {
  const i64 side = index_min(rows, columns);
  if (kAccumulators >= 16 && side >= 16) {
    return transpose_squares<16, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15>(source, source_row, rows, columns,
                                                                                   target, target_row);
  }
  if (side >= 4) return transpose_squares<4, 0, 1, 2, 3>(source, source_row, rows, columns, target, target_row);
#pragma clang loop vectorize(disable) unroll(disable)
  for (i64 i = 0; i < rows; ++i) {
#pragma clang loop vectorize(disable) unroll(disable)
    for (i64 j = 0; j < columns; ++j) target[j * target_row + i] = source[i * source_row + j];
  }
}
