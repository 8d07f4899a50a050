// The register tile under matrix products, convolutions and attention.

template <int kRows, int kPanels>
static __attribute__((noinline)) void multiply_tile(const Block& block) {
  Vector sums[kRows][kPanels];
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
#pragma unroll
    for (int j = 0; j < kPanels; ++j) sums[i][j] = 0;
  }
  const f32* a = block.a;
  const f32* b = block.b;
  const char* ahead = block.ahead;
#pragma nounroll
  for (i64 k = block.depth; k > 0; --k) {
    __builtin_prefetch(ahead, 0, 2);
    if (kRows >= 4) __builtin_prefetch(ahead + 64, 0, 2);
    Vector right[kPanels];
#pragma unroll
    for (int j = 0; j < kPanels; ++j) {
      right[j] = *(const Vector*)(b + j * block.b_panel);
    }
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      const Vector left = a[i * block.a_row];
#pragma unroll
      for (int j = 0; j < kPanels; ++j) {
        sums[i][j] = multiply_add(left, right[j], sums[i][j]);
      }
    }
    a += block.a_step;
    b += block.b_step;
    ahead += block.ahead_step;
  }
  f32* const c = block.c;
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

template <int kRows>
INLINE void multiply_rows(Block block, i64 panels) {
  constexpr int kMost = kAccumulators / kRows;
  while (panels > 0) {
    i64 done = 1;
    if (kMost >= 4 && panels >= 4) {
      multiply_tile<kRows, kMost >= 4 ? 4 : 1>(block);
      done = 4;
    } else if (kMost >= 2 && panels >= 2) {
      multiply_tile<kRows, kMost >= 2 ? 2 : 1>(block);
      done = 2;
    } else {
      multiply_tile<kRows, 1>(block);
    }
    panels -= done;
    block.b += done * block.b_panel;
    block.c += done * kLanes;
  }
}

KERNEL ingot_kernel(const Block& whole, i64 rows, i64 panels) {
  Block block = whole;
  while (rows > 0) {
    i64 done = 1;
    // Two tiles of 4 keep the multipliers busier than a 6 and a 2.
    if (rows >= kTileRows && (kTileRows < 6 || rows != 8)) {
      multiply_rows<kTileRows>(block, panels);
      done = kTileRows;
    } else if (kTileRows > 4 && rows >= 4) {
      multiply_rows<(kTileRows > 4 ? 4 : 1)>(block, panels);
      done = 4;
    } else if (rows >= 2) {
      multiply_rows<2>(block, panels);
      done = 2;
    } else {
      multiply_rows<1>(block, panels);
    }
    rows -= done;
    block.a += done * block.a_row;
    block.c += done * Tile::kColumns;
    block.ahead += block.depth * block.ahead_step;
  }
}
