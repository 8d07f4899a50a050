// Every matrix product. A generated epilogue finishes each tile while it is
// still in the cache. library_arguments.cc describes Matmul.

constexpr i64 kBlockRows = 132;
// So few weights stay in the cache, and the waits are for the rows and the result.
// Small blocks let those be fetched while others are multiplied.
constexpr i64 kFewWeights = 64 * 1024;
constexpr i64 kStreamedRows = 24;

INLINE void finish_strip(const Matmul& p, const Context* context, i64 batch, i64 row, i64 rows, i64 strip,
                         bool streams_rows, const char* after_last) {
  alignas(64) f32 sums[kBlockRows * Tile::kColumns];
  const i64 column = strip * Tile::kColumns;
  const i64 column_end = index_min(column + Tile::kColumns, p.columns);
  const i64 outer = batch == 0 ? 0 : batch / p.inner_batches;
  const i64 inner = batch - outer * p.inner_batches;
  const i64 first = batch * p.rows + row;
  const char* a = p.a + outer * p.a_outer + inner * p.a_inner + row * p.a_row;
  const char* b = p.b + outer * p.b_outer + inner * p.b_inner + strip * kStripPanels * p.b_panel;
  const char* next = column_end < p.columns ? b + kStripPanels * p.b_panel : after_last;
  if (streams_rows) next = a + rows * p.a_row;
  fetch_result(p.result, p.columns, {nullptr, first, first + rows, column, column_end});
  multiply_any_strip(
      p.narrow.multiply, p.multiply,
      {.a = a,
       .a_row = p.a_row,
       .rows = rows,
       .b = b,
       .b_panel = p.b_panel,
       .panels = panels_in(strip, p.columns),
       .depth = p.depth,
       .next = next,
       .scales = p.narrow.scales + strip * kStripPanels * p.narrow.scales_panel,
       .scales_panel = p.narrow.scales_panel,
       .all_rows = p.rows},
      sums);
  p.epilogue.run(p.epilogue.args, context, {sums, first, first + rows, column, column_end});
}

KERNEL ingot_kernel(const i64* args, const Context* context) {
  const Matmul& p = *(const Matmul*)args;
  const i64 batches = p.outer_batches * p.inner_batches;
  if (batches == 0 || p.rows == 0 || p.columns == 0) return;
  const i64 strips = ceil_div(p.columns, Tile::kColumns);
  const bool streams_rows = p.narrow.multiply == nullptr && p.columns * p.depth <= kFewWeights &&
                            p.rows > 2 * kBlockRows;
  RowBlocks blocks(p.rows, kBlockRows, strips, batches >= context->threads ? 1 : context->threads);
  if (streams_rows && blocks.rows > kStreamedRows) blocks = RowBlocks(p.rows, kStreamedRows, strips, 1);
  const char* after_last = blocks.count <= context->threads ? p.following : p.b;
  const i64 work = (blocks.rows + 2) * Tile::kColumns * (p.depth + kLanes);
  for_ranges(context, batches * blocks.count * strips, work,
             [&](i64 begin, i64 end, i64) __attribute__((noinline)) {
               i64 strip = begin % strips;
               i64 row = begin / strips % blocks.count * blocks.rows;
               i64 batch = begin / strips / blocks.count;
               for (i64 i = begin; i < end; ++i) {
                 finish_strip(p, context, batch, row, index_min(blocks.rows, p.rows - row), strip, streams_rows,
                              after_last);
                 if (++strip < strips) continue;
                 strip = 0;
                 if ((row += blocks.rows) < p.rows) continue;
                 row = 0;
                 ++batch;
               }
             });
}
