// Every f32 matrix product. A generated epilogue finishes each tile while it is
// still in the cache. library_calls.cc fills in the arguments.

struct Matmul {
  i64 outer_batches;
  i64 inner_batches;
  i64 rows;
  i64 columns;
  i64 depth;
  const f32* a;
  i64 a_outer;
  i64 a_inner;
  i64 a_row;
  const f32* b;
  i64 b_outer;
  i64 b_inner;
  i64 b_panel;
  void (*epilogue)(const i64* args, const Context* context, Tile tile);
  i64 epilogue_args[];
};

constexpr i64 kBlockRows = 132;
constexpr i64 kOwnRows = 48;
// Sums of this many terms are added together, which also limits rounding error.
constexpr i64 kBlockDepth = 512;
constexpr i64 kStripPanels = Tile::kColumns / kLanes;

INLINE i64 ceil_div(i64 a, i64 b) { return (a + b - 1) / b; }

// Multiplies `rows` rows by one strip of 64 columns.
INLINE void multiply_strip(const Matmul& p, const Context* context, i64 batch,
                           i64 row, i64 rows, i64 strip) {
  alignas(64) f32 sums[kBlockRows * Tile::kColumns];
  const i64 column = strip * Tile::kColumns;
  const i64 column_end = index_min(column + Tile::kColumns, p.columns);
  const i64 outer = batch == 0 ? 0 : batch / p.inner_batches;
  const i64 inner = batch - outer * p.inner_batches;
  const f32* a = p.a + outer * p.a_outer + inner * p.a_inner + row * p.a_row;
  const f32* b = p.b + outer * p.b_outer + inner * p.b_inner +
                 strip * kStripPanels * p.b_panel;
  // The next strip follows this one in memory. Fetching it evenly through this
  // one's row tiles hides the wait for weights that are not in the cache.
  const i64 tiles = ceil_div(rows, kTileRows);
  const i64 ahead_step = tiles < kStripPanels ? 0 : ceil_div(4 * Tile::kColumns, tiles);
  const char* next = (const char*)(ahead_step == 0 ? b : b + kStripPanels * p.b_panel);
  i64 k = 0;
  do {
    multiply_block({.a = a + k,
                    .a_row = p.a_row,
                    .a_step = 1,
                    .b = b + k * kLanes,
                    .b_panel = p.b_panel,
                    .c = sums,
                    .depth = index_min(kBlockDepth, p.depth - k),
                    .accumulate = k > 0,
                    .ahead = next + k * tiles * ahead_step,
                    .ahead_step = ahead_step},
                   rows, ceil_div(column_end - column, kLanes));
    k += kBlockDepth;
  } while (k < p.depth);
  const i64 first = batch * p.rows + row;
  p.epilogue(p.epilogue_args, context,
             {sums, first, first + rows, column, column_end});
}

KERNEL ingot_kernel(const i64* args, const Context* context) {
  const Matmul& p = *(const Matmul*)args;
  const i64 batches = p.outer_batches * p.inner_batches;
  if (batches == 0 || p.rows == 0 || p.columns == 0) return;
  const i64 strips = ceil_div(p.columns, Tile::kColumns);
  i64 blocks = ceil_div(p.rows, kBlockRows);
  // Threads that keep to their own rows, kernel after kernel, pass nothing
  // between their caches. That pays unless few rows must pay for all of b.
  const i64 threads = context->threads;
  const i64 fewest_rows = batches * strips < 2 * threads ? 4 : kOwnRows;
  if (batches % threads != 0 && p.rows >= fewest_rows * threads) {
    blocks = ceil_div(blocks, threads) * threads;
  }
  const i64 block_rows = ceil_div(p.rows, blocks);
  blocks = ceil_div(p.rows, block_rows);
  const i64 work = block_rows * Tile::kColumns * (p.depth + kLanes);
  for_ranges(context, batches * blocks * strips, work,
             [&](i64 begin, i64 end) __attribute__((noinline)) {
               for (i64 i = begin; i < end; ++i) {
                 const i64 row = i / strips % blocks * block_rows;
                 multiply_strip(p, context, i / strips / blocks, row,
                                index_min(block_rows, p.rows - row), i % strips);
               }
             });
}
