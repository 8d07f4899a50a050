// Matrix products. A block computes one tile of the result. The operands' slabs go round a ring of
// stages in shared memory, and are fetched several steps before the core multiplies them.

template <Format kFormat, class Left, class Right>
INLINE auto best_core() {
  if constexpr (kSuitsWarpgroups<Tile, kFormat>) {
    return WarpgroupCore<Tile, kFormat, Left, Right>();
  } else if constexpr (kHasTensorCores<kFormat> && (kFormat != Format::kF32 || kAllowsTf32)) {
    return TensorCore<Tile, kFormat, Left, Right>();
  } else {
    return PlainCore<Tile, kFormat, Left, Right>();
  }
}

// `splits` blocks share each tile's depth.
struct Extents {
  idx batch, rows, columns, depth, splits;
};

struct Corner {
  idx batch, row, column, split;
};

// Blocks that run together take a patch of tiles, whose operands fit in the cache.
INLINE Corner corner_of(u32 block, Extents size) {
  constexpr u32 kPatch = 8;
  const u32 across = (size.columns + Tile::kColumns - 1) / Tile::kColumns;
  const u32 down = (size.rows + Tile::kRows - 1) / Tile::kRows;
  const u32 tile = block % (across * down), matrix = block / (across * down);
  const u32 top = tile / (kPatch * across) * kPatch, inside = tile - top * across;
  const u32 height = down - top < kPatch ? down - top : kPatch;
  return {(idx)(matrix / (u32)size.splits), (idx)(top + inside % height) * Tile::kRows,
          (idx)(inside / height) * Tile::kColumns, (idx)(matrix % (u32)size.splits)};
}

template <class A, class B>
struct Both {
  METHOD Both(A first, B second) : a(first), b(second) {}
  METHOD const Both& Copy() const {
    a.Copy();
    b.Copy();
    commit_copies();
    return *this;
  }
  METHOD void Put() const {
    a.Put();
    b.Put();
  }

  A a;
  B b;
};

template <class Left, class Right, class Core, class ReadLeft, class ReadRight>
INLINE void multiply_slabs(Core& core, Extents size, Corner at, ReadLeft left, ReadRight right) {
  constexpr int kStageBytes = Left::kBytes + Right::kBytes;
  static_assert(Tile::kStages * kStageBytes <= kSharedBytes);
  constexpr int kUnfinished = Core::kWorksInBackground && Tile::kStages > 3 ? 1 : 0;
  constexpr int kAhead = Tile::kStages - 1 - kUnfinished;
  const idx share = ((size.depth + Tile::kDepth - 1) / Tile::kDepth + size.splits - 1) / size.splits * Tile::kDepth;
  const idx begin = at.split * share, end = index_min(begin + share, size.depth);
  if (begin >= end) return;

  u32 written = 0, read = 0;
  const auto advance = [](u32& stage) {
    u8* const slabs = shared_memory + stage;
    stage = stage == (Tile::kStages - 1) * kStageBytes ? 0 : stage + kStageBytes;
    return slabs;
  };
  // Past the end it fetches zeros.
  const auto fetch = [&](idx k) {
    u8* const slabs = advance(written);
    const auto a = Left::Start(slabs, [=](int i, int j) { return left(at.batch, at.row + i, k + j); },
                               size.rows - at.row, end - k);
    const auto b = Right::Start(slabs + Left::kBytes, [=](int i, int j) { return right(at.batch, at.column + i, k + j); },
                                size.columns - at.column, end - k);
    return Both{a, b};
  };
  ROLLED for (int i = 0; i < kAhead; ++i) fetch(begin + i * Tile::kDepth).Copy().Put();
  ROLLED for (idx k = begin; k < end; k += Tile::kDepth) {
    // Before the barrier, or the assembler would sink loads down to their use.
    const auto fetched = fetch(k + kAhead * Tile::kDepth);
    await_copies<kAhead - 1>();
    if constexpr (Core::kWorksInBackground) core.Publish();
    __syncthreads();
    const u8* const slabs = advance(read);
    if constexpr (!Core::kWorksInBackground) fetched.Copy();
    core.Multiply(slabs, slabs + Left::kBytes);
    if constexpr (Core::kWorksInBackground) fetched.Copy();
    fetched.Put();
    if constexpr (Core::kWorksInBackground) core.template Await<kUnfinished>();
  }
  if constexpr (Core::kWorksInBackground) core.template Await<0>();
  await_copies<0>();
}

// As many rows of sums as shared memory holds, if each takes so many bytes.
template <int kRowBytes, int kRows = Tile::kRows>
constexpr int kRowsOfPass = kRows * kRowBytes <= kSharedBytes ? kRows : kRowsOfPass<kRowBytes, kRows / 2>;
template <int kRowBytes>
constexpr int kRowsOfPass<kRowBytes, 0> = 0;

// Keeps the sums of the rows from `top` on.
template <int kRows, int kStride>
struct Pass {
  template <int kCount>
  METHOD void operator()(u32 slice, u32 row, u32 column, Wide<f32, kCount> sums) const {
    if (kRows == Tile::kRows || row - top < kRows) store_wide(&spilled[slice][row - top][column], sums);
  }

  f32 (*spilled)[kRows][kStride];
  int top;
};

// By way of shared memory, the epilogue is compiled for few elements, and stores in rows.
template <class Core, class Finish>
INLINE void finish_tile(const Core& core, Extents size, Corner at, Finish finish) {
  constexpr int kStride = Tile::kColumns + 8;
  constexpr int kPassRows = kRowsOfPass<Core::kSlices * kStride * 4>;
  constexpr int kAcross = Tile::kColumns / 4, kDown = kThreads / kAcross;
  constexpr int kTogether = 4;  // Rows whose loads a thread has under way at once.
  const auto spilled = (f32(*)[kPassRows][kStride])shared_memory;
  const int j = threadIdx.x % kAcross * 4;
  ROLLED for (int top = 0; top < Tile::kRows && at.row + top < size.rows; top += kPassRows) {
    __syncthreads();
    core.Spill(Pass<kPassRows, kStride>{spilled, top});
    __syncthreads();
    if (at.column + j >= size.columns) continue;
    const auto finish_row = [&](int i) {
      Wide<f32> sums = load_wide(&spilled[0][i][j]);
      UNROLL for (int slice = 1; slice < Core::kSlices; ++slice) {
        const Wide<f32> more = load_wide(&spilled[slice][i][j]);
        UNROLL for (int n = 0; n < 4; ++n) sums.at[n] += more.at[n];
      }
      finish(at.split * size.batch + at.batch, at.row + top + i, at.column + j, sums);
    };
    const int rows = index_min(size.rows - at.row - top, (idx)kPassRows);
    int i = threadIdx.x / kAcross;
    if constexpr (kPassRows >= kTogether * kDown) {
      ROLLED for (; i + (kTogether - 1) * kDown < rows; i += kTogether * kDown) {
        UNROLL for (int n = 0; n < kTogether; ++n) finish_row(i + n * kDown);
      }
    }
    ROLLED for (; i < rows; i += kDown) finish_row(i);
  }
}

// `left(batch, row, k)` and `right(batch, column, k)` are readers, along the depth or else across
// it, that clamp what is out of bounds. `finish(batch, row, column, sums)` takes 4 columns; to it,
// each split is a batch of its own. The grid may have more blocks than this card's tile needs.
template <class T, Format kFormat, bool kLeftAlongDepth, bool kRightAlongDepth, bool kInPanels,
          class ReadLeft, class ReadRight, class Finish>
INLINE void multiply_tiles(idx block, Extents size, ReadLeft left, ReadRight right, Finish finish) {
  using Left = Operand<T, Tile::kRows, Tile::kDepth, kLeftAlongDepth>;
  using Right = Operand<T, Tile::kColumns, Tile::kDepth, kRightAlongDepth, kInPanels && sizeof(T) == 2 && kHasTensorCores<kFormat>>;
  const Corner at = corner_of(block, size);
  if (at.batch >= size.batch) return;
  auto core = best_core<kFormat, Left, Right>();
  multiply_slabs<Left, Right>(core, size, at, left, right);
  finish_tile(core, size, at, finish);
}
