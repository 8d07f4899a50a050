// The register tile for so few filters that a panel holds kFold terms of each, side by side.

constexpr int kFoldedColumns = kLanes / kFold;

template <int kCount>
struct Floats {
  typedef f32 Type __attribute__((ext_vector_type(kCount), aligned(4)));
};

// Adds neighbouring lanes until each filter has one.
template <int kCount>
INLINE void store_unfolded(const typename Floats<kCount>::Type& sums, f32* out) {
  if constexpr (kCount == kFoldedColumns) {
    *(typename Floats<kCount>::Type*)out = sums;
  } else if constexpr (kCount == 2) {
    *out = sums[0] + sums[1];
  } else {
    store_unfolded<kCount / 2>(sums.even + sums.odd, out);
  }
}

template <int kRows>
static __attribute__((noinline)) void multiply_folded_tile(const Block& block, const f32* first, f32* c) {
  Vector sums[kRows] = {};
  const f32* b = block.b;
#pragma nounroll
  for (i64 run = 0; run < block.runs; ++run) {
    RowWalker<kRows> a(first + block.run_starts[run], block.a_row);
#pragma nounroll
    for (i64 k = block.depth; k > 0; k -= kFold, a.Advance(kFold), b += kLanes) {
#pragma unroll
      for (int i = 0; i < kRows; ++i) {
        const auto terms = *(const Floats<kFold>::Type*)a.At(i);
#define FOUR(n) n % kFold, (n + 1) % kFold, (n + 2) % kFold, (n + 3) % kFold
        const Vector left = __builtin_shufflevector(terms, terms, FOUR(0), FOUR(4), FOUR(8), FOUR(12));
        sums[i] = multiply_add<Vector>(left, *(const Vector*)b, sums[i]);
      }
    }
  }
#pragma unroll
  for (int i = 0; i < kRows; ++i) store_unfolded<kLanes>(sums[i], c + i * Tile::kColumns);
}

INLINE void multiply_folded(const Block& block, i64 rows) {
  constexpr int kRows = kAccumulators >= 8 ? 8 : kAccumulators >= 6 ? 5 : 2;
  for (i64 row = 0, done = 0; row < rows; row += done) {
    done = rows - row >= kRows ? kRows : index_min(rows - row, 2);
    const auto tile = done == kRows ? multiply_folded_tile<kRows> : done == 2 ? multiply_folded_tile<2> : multiply_folded_tile<1>;
    tile(block, block.a + row * block.a_row, block.c + row * Tile::kColumns);
  }
}
