// A loop whose rows are independent, as one kernel: each thread takes some rows
// through every step, and never waits for another.

struct Rows {
  i64 begin;
  i64 end;
  i64 share;  // Picks its own copy of each buffer that lives in the loop alone.
  bool alone;  // The other threads are idle, and may help with products.
  i64 unpolled;  // A mask: the steps that pass between two looks for a cancel.
  bool is_odd_step;
};

// The runtime skips tasks once the call is cancelled.
static __attribute__((noinline, cold)) bool is_cancelled(const Context* context) {
  bool skipped = true;
  context->parallel(context, [](const void* flag, i64, i64) { *(bool*)flag = false; }, &skipped, 1);
  return skipped;
}

INLINE bool must_stop(const Context* context, Rows rows, i64 step) {
  return (step & rows.unpolled) == rows.unpolled && is_cancelled(context);
}

// library_arguments.cc describes StepProduct.
template <void (*epilogue)(const i64*, const Context*, Tile)>
static __attribute__((noinline)) void multiply_strips(const StepProduct& p, const Context* context,
                                                      Rows rows, i64 first, i64 end) {
  constexpr i64 kBlockRows = 132;
  alignas(64) f32 sums[kBlockRows * Tile::kColumns];
  for (i64 row = rows.begin; row < rows.end; row += kBlockRows) {
    const i64 count = index_min(kBlockRows, rows.end - row);
    // The weights that one step read last are the ones that the next finds in the cache.
    const i64 step = rows.is_odd_step ? -1 : 1;
    const i64 last = rows.is_odd_step ? first : end - 1;
    for (i64 strip = first + end - 1 - last; strip != last + step; strip += step) {
      const auto panels_of = [&](i64 i) { return p.b + i * kStripPanels * p.b_panel; };
      multiply_any_strip(p.narrow.multiply, p.multiply,
                         {p.a + row * p.a_row, p.a_row, count, panels_of(strip), p.b_panel,
                          panels_in(strip, p.columns), p.depth, panels_of(strip == last ? last : strip + step),
                          p.narrow.scales + strip * kStripPanels * p.narrow.scales_panel,
                          p.narrow.scales_panel, p.rows},
                         sums);
      const i64 column = strip * Tile::kColumns;
      epilogue(p.epilogue_args, context,
               {sums, row, row + count, column, index_min(column + Tile::kColumns, p.columns)});
    }
  }
}

template <void (*epilogue)(const i64*, const Context*, Tile)>
INLINE void step_product(const i64* args, const Context* context, Rows rows) {
  const StepProduct& p = *(const StepProduct*)args;
  const i64 strips = ceil_div(p.columns, Tile::kColumns);
  if (!rows.alone) return multiply_strips<epilogue>(p, context, rows, 0, strips);
  // One task for each thread, which can then turn its order round.
  const i64 shares = index_min(strips, context->threads);
  for_ranges(context, shares, (rows.end - rows.begin + 2) * p.depth * ceil_div(p.columns, context->threads),
             [&](i64 begin, i64 end, i64) {
               multiply_strips<epilogue>(p, context, rows, strips * begin / shares, strips * end / shares);
             });
}

// args[0] counts the rows, args[1] the steps, and args[2] the weights in a step.
template <void (*steps)(const i64*, const Context*, Rows)>
INLINE void run_by_rows(const i64* args, const Context* context) {
  constexpr i64 kCachedWeights = 128 * 1024;
  const i64 rows = args[0];
  if (rows <= 0) return;
  const i64 unpolled = (f32)rows * (f32)(args[2] + 1024) < 0x1p20F ? 15 : 0;
  // Each thread would read all the weights from afar, for too little work.
  if (args[2] > kCachedWeights && rows < 4 * context->threads) {
    return steps(args, context, {0, rows, 0, true, unpolled});
  }
  const i64 shares = index_min(context->threads, rows);
  const i64 work = index_min(args[1], 1 << 20) * index_min(args[2] + 1024, 1 << 20) * ceil_div(rows, shares);
  for_ranges(context, shares, work, [=](i64 begin, i64 end, i64) {
    steps(args, context, {rows * begin / shares, rows * end / shares, begin, false, unpolled});
  });
}
