// Covers a block with register tiles, for matrix products, convolutions and attention.
// A tile is told where it starts, as reading a changed copy of the block would wait for every earlier store.

template <int kRows>
INLINE void multiply_rows(const Block& block, const f32* a, f32* c, const char* ahead, i64 panels) {
  constexpr int kMost = kAccumulators / kRows;
  const f32* b = block.b;
  while (panels > 0) {
    i64 done = 1;
    if (kMost >= 4 && panels >= 4) {
      multiply_tile<kRows, kMost >= 4 ? 4 : 1>(block, a, b, c, ahead);
      done = 4;
    } else if (kMost >= 4 && kRows >= 4 && panels == 3) {
      multiply_tile<kRows, kMost >= 4 && kRows >= 4 ? 3 : 1>(block, a, b, c, ahead);
      done = 3;
    } else if (kMost >= 2 && panels >= 2) {
      multiply_tile<kRows, kMost >= 2 ? 2 : 1>(block, a, b, c, ahead);
      done = 2;
    } else {
      multiply_tile<kRows, 1>(block, a, b, c, ahead);
    }
    panels -= done;
    b += done * block.b_panel;
    c += done * kLanes;
  }
}

KERNEL ingot_kernel(const Block& block, i64 rows, i64 panels) {
  const f32* a = block.a;
  f32* c = block.c;
  const char* ahead = block.ahead;
  while (rows > 0) {
    i64 done = 1;
    if (kAccumulators >= 8 && panels == 1 && rows >= 8) {
      // Fewer sums would wait for each other.
      multiply_tile<kAccumulators >= 8 ? 8 : 1, 1>(block, a, block.b, c, ahead);
      done = 8;
    } else if (rows >= kTileRows && (kTileRows < 6 || rows != 8)) {
      // Two tiles of 4 keep the multipliers busier than a 6 and a 2.
      multiply_rows<kTileRows>(block, a, c, ahead, panels);
      done = kTileRows;
    } else if (kTileRows > 4 && rows >= 4) {
      multiply_rows<(kTileRows > 4 ? 4 : 1)>(block, a, c, ahead, panels);
      done = 4;
    } else if (rows >= 2) {
      multiply_rows<2>(block, a, c, ahead, panels);
      done = 2;
    } else {
      multiply_rows<1>(block, a, c, ahead, panels);
    }
    rows -= done;
    a += done * block.a_row;
    c += done * Tile::kColumns;
    ahead += index_max(block.runs, 1) * block.depth * block.ahead_step;
  }
}
