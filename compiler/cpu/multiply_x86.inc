// The register tile on x86, for multiply.inc.

template <int kRows, int kPanels>
static __attribute__((noinline)) void multiply_tile(const Block& block, const f32* first, const f32* b,
                                                    f32* c, const char* ahead) {
  Vector sums[kRows][kPanels];
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
#pragma unroll
    for (int j = 0; j < kPanels; ++j) sums[i][j] = 0;
  }
  i64 run = 0;
#pragma nounroll
  do {
    RowWalker<kRows> a(first + (block.runs == 0 ? 0 : block.run_starts[run]), block.a_row);
#pragma nounroll
    for (i64 k = block.depth; k > 0; --k) {
      __builtin_prefetch(ahead, 0, 2);
      if (kRows >= 4 && kRows < 8) __builtin_prefetch(ahead + 64, 0, 2);
      Vector right[kPanels];
#pragma unroll
      for (int j = 0; j < kPanels; ++j) {
        right[j] = *(const Vector*)(b + j * block.b_panel);
      }
#pragma unroll
      for (int i = 0; i < kRows; ++i) {
        const Vector left = *a.At(i);
#pragma unroll
        for (int j = 0; j < kPanels; ++j) {
          sums[i][j] = multiply_add(left, right[j], sums[i][j]);
        }
      }
      a.Advance(block.a_step);
      b += block.b_step;
      ahead += block.ahead_step;
    }
  } while (++run < block.runs);
  const bool accumulate = block.accumulate;
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
#pragma unroll
    for (int j = 0; j < kPanels; ++j) {
      Vector& out = *(Vector*)(c + i * Tile::kColumns + j * kLanes);
      out = accumulate ? out + sums[i][j] : sums[i][j];
    }
  }
}
