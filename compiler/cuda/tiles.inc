// Matrix products. A block computes a square tile of the result from slabs of
// the operands in shared memory, while it fetches the next slabs to registers.
// In a small tile, slices of the block split the depth between them.

// Each thread multiplies 4x4 or 8x8 elements.
template <int kSide, Format kFormat>
struct PlainCore {
  static constexpr int kPasses = kSide == 128 ? 2 : 1;
  static constexpr int kPassRows = kSide / kPasses;
  static constexpr int kAcross = kPassRows / 4;
  static constexpr int kSlices = kThreads / (kAcross * kAcross);
  static constexpr int kDepth = 2048 / kSide;

  struct Slab {
    template <bool kAlongDepth, class T>
    METHOD void Put(int outer, int depth, Wide<T> group) {
      Wide<f32> values;
      UNROLL for (int i = 0; i < 4; ++i) {
        if constexpr (kFormat == Format::kF32) values.at[i] = group.at[i];
        if constexpr (kFormat == Format::kF16) values.at[i] = from_f16(group.at[i]);
        if constexpr (kFormat == Format::kBf16) values.at[i] = from_bf16(group.at[i]);
        if (kAlongDepth) at[depth + i][outer] = values.at[i];
      }
      if (!kAlongDepth) store_wide(&at[depth][outer], values);
    }
    alignas(16) f32 at[kDepth][kSide + 4];
  };

  METHOD void Multiply(const Slab& left, const Slab& right) {
    UNROLL for (int step = 0; step < kDepth; step += kSlices) {
      Wide<f32> a[kPasses], b[kPasses];
      UNROLL for (int p = 0; p < kPasses; ++p) {
        a[p] = load_wide(&left.at[step + slice][p * kPassRows + row]);
        b[p] = load_wide(&right.at[step + slice][p * kPassRows + column]);
      }
      UNROLL for (int i = 0; i < 4 * kPasses; ++i) {
        UNROLL for (int j = 0; j < 4 * kPasses; ++j) {
          f32& sum = sums[i][j / 4].at[j % 4];
          sum = fmaf(a[i / 4].at[i % 4], b[j / 4].at[j % 4], sum);
        }
      }
    }
  }

  METHOD void Spill(int pass, f32 (*out)[kPassRows][kSide + 4]) const {
    UNROLL for (int i = 0; i < 4 * kPasses; ++i) {
      if (i / 4 != pass) continue;
      UNROLL for (int p = 0; p < kPasses; ++p) {
        store_wide(&out[slice][row + i % 4][p * kPassRows + column], sums[i][p]);
      }
    }
  }

  const int column = threadIdx.x % kAcross * 4;
  const int row = threadIdx.x / kAcross % kAcross * 4;
  const int slice = threadIdx.x / (kAcross * kAcross);
  Wide<f32> sums[4 * kPasses][kPasses] = {};
};

// Each warp multiplies fragments.
template <int kSide, Format kFormat>
struct TensorCore {
  static constexpr int kPerWord = kFormat == Format::kF32 ? 1 : 2;
  static constexpr int kPasses = kSide == 128 ? 2 : 1;
  static constexpr int kPassRows = kSide / kPasses;
  static constexpr int kWarpRows = kSide == 128 ? 64 : 16;
  static constexpr int kWarpColumns = kSide == 16 ? 16 : 32;
  static constexpr int kDown = kSide / kWarpRows;
  static constexpr int kAcross = kSide / kWarpColumns;
  static constexpr int kSlices = kThreads / 32 / (kDown * kAcross);
  static constexpr int kDepth = kSide == 128 ? 16 * kPerWord : 2048 / kSide;

  struct Slab {
    template <bool kAlongDepth, class T>
    METHOD void Put(int outer, int depth, Wide<T> group) {
      UNROLL for (int i = 0; i < 4; ++i) {
        if constexpr (kFormat == Format::kF32) {
          u32 rounded;
          asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(rounded) : "f"(group.at[i]));
          group.at[i] = f32_from_bits(rounded);
        }
        if (!kAlongDepth) ((T*)at[outer + i])[depth] = group.at[i];
      }
      if (kAlongDepth) store_wide((T*)at[outer] + depth, group);
    }
    // With 4 more words in a row, a fragment's loads meet every bank once.
    alignas(16) u32 at[kSide][kDepth / kPerWord + 4];
  };

  METHOD void Multiply(const Slab& left, const Slab& right) {
    UNROLL for (int step = 0; step < kDepth / kPerWord; step += 8 * kSlices) {
      const int word = step + 8 * slice + member;
      u32 b[kWarpColumns / 8][2];
      UNROLL for (int j = 0; j < kWarpColumns / 8; ++j) {
        UNROLL for (int n = 0; n < 2; ++n) b[j][n] = right.at[column + 8 * j + group][word + 4 * n];
      }
      UNROLL for (int i = 0; i < kWarpRows / 16; ++i) {
        u32 a[4];
        UNROLL for (int n = 0; n < 4; ++n) a[n] = left.at[row + 16 * i + group + n % 2 * 8][word + n / 2 * 4];
        UNROLL for (int j = 0; j < kWarpColumns / 8; ++j) multiply_fragments<kFormat>(sums[i][j], a, b[j]);
      }
    }
  }

  METHOD void Spill(int pass, f32 (*out)[kPassRows][kSide + 4]) const {
    if (row / kPassRows != pass) return;
    UNROLL for (int i = 0; i < kWarpRows / 8; ++i) {
      UNROLL for (int j = 0; j < kWarpColumns / 8; ++j) {
        const f32* const pair = &sums[i / 2][j][i % 2 * 2];
        store_wide(&out[slice][row % kPassRows + 8 * i + group][column + 8 * j + 2 * member],
                   Wide<f32, 2>{pair[0], pair[1]});
      }
    }
  }

  const int member = threadIdx.x % 4;
  const int group = threadIdx.x % 32 / 4;
  const int column = threadIdx.x / 32 % kAcross * kWarpColumns;
  const int row = threadIdx.x / 32 / kAcross % kDown * kWarpRows;
  const int slice = threadIdx.x / 32 / (kAcross * kDown);
  f32 sums[kWarpRows / 16][kWarpColumns / 8][4] = {};
};

template <int kSide, Format kFormat>
INLINE auto best_core() {
#ifdef ALLOW_TF32
  constexpr bool kSuits = true;
#else
  constexpr bool kSuits = kFormat != Format::kF32;
#endif
  if constexpr (kSuits && __CUDA_ARCH__ >= 800) {
    return TensorCore<kSide, kFormat>();
  } else {
    return PlainCore<kSide, kFormat>();
  }
}

// A thread's share of one operand's slab, in groups of 4 neighbours.
template <class T, int kSide, int kDepth, bool kAlongDepth>
struct Fetched {
  static constexpr int kCount = kSide * kDepth / 4 / kThreads;
  static constexpr int kRun = (kAlongDepth ? kDepth : kSide) / 4;
  METHOD static int Fast() { return threadIdx.x % kRun * 4; }
  METHOD static int Slow(int i) { return threadIdx.x / kRun + i * (kThreads / kRun); }
  METHOD static int Outer(int i) { return kAlongDepth ? Slow(i) : Fast(); }
  METHOD static int Depth(int i) { return kAlongDepth ? Fast() : Slow(i); }

  template <class Read>
  METHOD void Fetch(Read read, idx batch, idx outer, idx depth) {
    UNROLL for (int i = 0; i < kCount; ++i) groups[i] = read(batch, outer + Outer(i), depth + Depth(i));
  }

  template <class Slab>
  METHOD void Put(Slab& slab, idx depth_left) {
    UNROLL for (int i = 0; i < kCount; ++i) {
      UNROLL for (int j = 0; j < 4; ++j) {
        if (Depth(i) + (kAlongDepth ? j : 0) >= depth_left) groups[i].at[j] = 0;
      }
      slab.template Put<kAlongDepth>(Outer(i), Depth(i), groups[i]);
    }
  }

  Wide<T> groups[kCount];
};

// `left(batch, row, k)` and `right(batch, column, k)` give 4 neighbours, along
// the depth or else across it, and clamp what is out of bounds. `finish(batch,
// row, column, sums)` takes 4 columns.
template <int kSide, class T, Format kFormat, bool kLeftAlongDepth, bool kRightAlongDepth,
          class Left, class Right, class Finish>
INLINE void multiply_tiles(idx rows, idx columns, idx depth, Left left, Right right, Finish finish) {
  auto core = best_core<kSide, kFormat>();
  using Core = decltype(core);
  __shared__ union {
    typename Core::Slab slabs[2];
    f32 sums[Core::kSlices][Core::kPassRows][kSide + 4];
  } shared;
  const u32 across = (columns + kSide - 1) / kSide;
  const u32 down = (rows + kSide - 1) / kSide;
  const idx first_column = (idx)(blockIdx.x % across) * kSide;
  const idx first_row = (idx)(blockIdx.x / across % down) * kSide;
  const idx batch = blockIdx.x / across / down;

  Fetched<T, kSide, Core::kDepth, kLeftAlongDepth> a;
  Fetched<T, kSide, Core::kDepth, kRightAlongDepth> b;
  if (depth > 0) {
    a.Fetch(left, batch, first_row, 0);
    b.Fetch(right, batch, first_column, 0);
  }
  ROLLED for (idx k = 0; k < depth; k += Core::kDepth) {
    a.Put(shared.slabs[0], depth - k);
    b.Put(shared.slabs[1], depth - k);
    __syncthreads();
    if (k + Core::kDepth < depth) {
      a.Fetch(left, batch, first_row, k + Core::kDepth);
      b.Fetch(right, batch, first_column, k + Core::kDepth);
    }
    core.Multiply(shared.slabs[0], shared.slabs[1]);
    __syncthreads();
  }

  // By way of shared memory, the epilogue is compiled once and stores in rows.
  ROLLED for (int pass = 0; pass < Core::kPasses; ++pass) {
    if (pass > 0) __syncthreads();
    core.Spill(pass, shared.sums);
    __syncthreads();
    const int j = threadIdx.x % (kSide / 4) * 4;
    ROLLED for (int i = threadIdx.x / (kSide / 4); i < Core::kPassRows; i += kThreads / (kSide / 4)) {
      const idx row = first_row + pass * Core::kPassRows + i;
      if (row >= rows || first_column + j >= columns) break;
      Wide<f32> sums = load_wide(&shared.sums[0][i][j]);
      UNROLL for (int slice = 1; slice < Core::kSlices; ++slice) {
        const Wide<f32> more = load_wide(&shared.sums[slice][i][j]);
        UNROLL for (int n = 0; n < 4; ++n) sums.at[n] += more.at[n];
      }
      finish(batch, row, first_column + j, sums);
    }
  }
}
