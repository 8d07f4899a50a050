// A copy between layouts. library_arguments.cc describes Transposition.

KERNEL ingot_kernel(const i64* args, const Context* context) {
  constexpr i64 kSide = 64;
  const Transposition& p = *(const Transposition*)args;
  if (p.rows == 0 || p.columns == 0) return;
  // A short last block joins the one before, as it could not fill a register.
  const i64 down = index_max((p.rows + kSide - kLanes) / kSide, 1);
  const i64 across = index_max((p.columns + kSide - kLanes) / kSide, 1);
  const i64 work = p.rows / down * (p.columns / across) * 4;
  for_ranges(context, p.batches * down * across, work, [&](i64 begin, i64 end, i64) __attribute__((noinline)) {
    for (i64 i = begin; i < end; ++i) {
      const i64 batch = i / across / down, y = i / across % down, x = i % across;
      const i64 row = y * kSide, rows = y + 1 < down ? kSide : p.rows - row;
      const i64 column = x * kSide, columns = x + 1 < across ? kSide : p.columns - column;
      transpose(p.source + batch * p.source_batch + column * p.source_column + row, p.source_column, columns, rows,
                p.target + (batch * p.rows + row) * p.columns + column, p.columns);
    }
  });
}
