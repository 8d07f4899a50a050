// Covers a block with register tiles, for matrix products, convolutions and attention.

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
