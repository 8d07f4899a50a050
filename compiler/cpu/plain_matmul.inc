// Products of f64 and of integers, whose right operand comes through any view.
// library_arguments.cc describes PlainMatmul.

constexpr i64 kWidth = 64 / sizeof(Element);
typedef Element Elements __attribute__((ext_vector_type(kWidth), aligned(4)));
constexpr int kVectors = kAccumulators / kTileRows;
constexpr i64 kPanelColumns = kVectors * kWidth;
constexpr i64 kBlockRows = 96;
constexpr i64 kBlockDepth = 128;

template <class T>
INLINE T add_product(T a, T b, T total) {
  if constexpr (__is_same(Element, f64)) {
    return multiply_add(a, b, total);
  } else {
    return total + a * b;
  }
}

// Columns past `count` become zeros.
INLINE void pack(const PlainMatmul& p, const Element* b, i64 depth, i64 count, Element* panel) {
#pragma nounroll
  for (i64 k = 0; k < depth; ++k, b += p.b_row, panel += kPanelColumns) {
    if (count == kPanelColumns && p.b_column == 1) {
#pragma unroll
      for (int j = 0; j < kVectors; ++j) ((Elements*)panel)[j] = ((const Elements*)b)[j];
    } else {
#pragma clang loop vectorize(disable) unroll(disable)
      for (i64 j = 0; j < kPanelColumns; ++j) panel[j] = j < count ? b[j * p.b_column] : 0;
    }
  }
}

template <int kRows>
static __attribute__((noinline)) void add_tile(const Element* a, i64 a_row, const Elements* b, i64 depth,
                                               bool accumulate, Element* c) {
  Elements sums[kRows][kVectors] = {};
#pragma nounroll
  for (i64 k = 0; k < depth; ++k, b += kVectors) {
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
#pragma unroll
      for (int j = 0; j < kVectors; ++j) sums[i][j] = add_product<Elements>(a[i * a_row + k], b[j], sums[i][j]);
    }
  }
#pragma unroll
  for (int n = 0; n < kRows * kVectors; ++n) {
    Elements& out = ((Elements*)(c + n / kVectors * Tile::kColumns))[n % kVectors];
    out = accumulate ? out + sums[n / kVectors][n % kVectors] : sums[n / kVectors][n % kVectors];
  }
}

INLINE void finish_strip(const PlainMatmul& p, const Context* context, i64 batch, i64 row, i64 rows, i64 column) {
  alignas(64) Element sums[kBlockRows * Tile::kColumns];
  alignas(64) Element panel[kBlockDepth * kPanelColumns];
  const i64 columns = index_min(Tile::kColumns, p.columns - column);
  const Element* a = (const Element*)p.a + batch * p.a_batch + row * p.a_row;
  const Element* b = (const Element*)p.b + batch * p.b_batch + column * p.b_column;
  i64 k = 0;
  do {
    const i64 depth = index_min(kBlockDepth, p.depth - k);
    for (i64 j = 0; j < columns; j += kPanelColumns) {
      pack(p, b + k * p.b_row + j * p.b_column, depth, index_min(kPanelColumns, columns - j), panel);
      for (i64 i = 0, done = 0; i < rows; i += done) {
        done = rows - i >= kTileRows ? kTileRows : 1;
        (done == 1 ? add_tile<1> : add_tile<kTileRows>)(a + i * p.a_row + k, p.a_row, (Elements*)panel, depth, k > 0,
                                                        sums + i * Tile::kColumns + j);
      }
    }
  } while ((k += kBlockDepth) < p.depth);
  const i64 first = batch * p.rows + row;
  p.epilogue.run(p.epilogue.args, context, {sums, first, first + rows, column, column + columns});
}

KERNEL ingot_kernel(const i64* args, const Context* context) {
  const PlainMatmul& p = *(const PlainMatmul*)args;
  const i64 strips = ceil_div(p.columns, Tile::kColumns);
  const i64 blocks = ceil_div(p.rows, kBlockRows);
  const i64 work = index_min(p.rows, kBlockRows) * Tile::kColumns * (p.depth + 1);
  for_ranges(context, p.batches * blocks * strips, work, [&](i64 begin, i64 end, i64) __attribute__((noinline)) {
    for (i64 i = begin; i < end; ++i) {
      const i64 row = i / strips % blocks * kBlockRows;
      finish_strip(p, context, i / strips / blocks, row, index_min(kBlockRows, p.rows - row), i % strips * Tile::kColumns);
    }
  });
}
