// The arithmetic of a product's tile. A core keeps the sums in registers, adds the product of two
// slabs to them, and at last spills them. In a small tile, slices of the block share the depth.

// Each thread multiplies at least 4x4 elements.
template <class Tile, Format kFormat, class Left, class Right>
class PlainCore {
  static constexpr int kArea = Tile::kRows * Tile::kColumns;
  static constexpr int kOwnRows = kArea >= 1024 ? 8 : 4;
  static constexpr int kOwnColumns = kArea >= 8192 ? kArea / kThreads / kOwnRows : 4;
  static constexpr int kDown = Tile::kRows / kOwnRows;
  static constexpr int kAcross = Tile::kColumns / kOwnColumns;

 public:
  static constexpr int kSlices = kThreads / (kDown * kAcross);
  static constexpr bool kWorksInBackground = false;

  METHOD void Multiply(const u8* left, const u8* right) {
    UNROLL for (int step = 0; step < Tile::kDepth; step += 4 * kSlices) {
      f32 a[kOwnRows][4], b[kOwnColumns][4];
      Load<Left>(a, left, row_, step);
      Load<Right>(b, right, column_, step);
      UNROLL for (int k = 0; k < 4; ++k) {
        UNROLL for (int i = 0; i < kOwnRows; ++i) {
          UNROLL for (int j = 0; j < kOwnColumns; ++j) sums_[i][j] = fmaf(a[i][k], b[j][k], sums_[i][j]);
        }
      }
    }
  }

  // `keep` takes a slice, a row, a column, and the sums from there on.
  template <class Keep>
  METHOD void Spill(Keep keep) const {
    constexpr int kRun = Right::kAlongDepth ? 1 : 4;
    UNROLL for (int i = 0; i < kOwnRows; ++i) {
      UNROLL for (int j = 0; j < kOwnColumns; j += kRun) {
        Wide<f32, kRun> run;
        UNROLL for (int n = 0; n < kRun; ++n) run.at[n] = sums_[i][j + n];
        keep(slice_, Outer<Left, kOwnRows>(row_, i), Outer<Right, kOwnColumns>(column_, j), run);
      }
    }
  }

 private:
  // Neighbouring threads read neighbouring lines, or neighbouring chunks of one.
  template <class Operand, int kOwn>
  METHOD static u32 Outer(u32 lane, int i) {
    constexpr int kLanes = Operand::kOuter / kOwn;
    return Operand::kAlongDepth ? lane + i * kLanes : (i / 4 * kLanes + lane) * 4 + i % 4;
  }

  template <class Operand, int kOwn>
  METHOD void Load(f32 (&values)[kOwn][4], const u8* slab, u32 lane, u32 step) const {
    constexpr bool kAlong = Operand::kAlongDepth;
    UNROLL for (int n = 0; n < kOwn; ++n) {
      const int i = kAlong ? n : n / 4 * 4, k = kAlong ? 0 : n % 4;
      const u64 offset = Operand::At(Outer<Operand, kOwn>(lane, 0), 4 * slice_, Outer<Operand, kOwn>(0, i), step + k);
      const auto four = load_wide((const typename Operand::T*)(slab + offset));
      UNROLL for (int m = 0; m < 4; ++m) values[kAlong ? i : i + m][kAlong ? m : k] = widened<kFormat>(four.at[m]);
    }
  }

  // Four neighbouring threads form a square. Pairs that read one address halve a wide load's time.
  const u32 column_ = threadIdx.x % 2 + threadIdx.x / 4 % (kAcross / 2) * 2;
  const u32 row_ = threadIdx.x / 2 % 2 + threadIdx.x / (2 * kAcross) % (kDown / 2) * 2;
  const u32 slice_ = threadIdx.x / (kAcross * kDown) % kSlices;
  f32 sums_[kOwnRows][kOwnColumns] = {};
};

template <class Keep>
INLINE void spill_fragment(Keep keep, u32 slice, u32 row, u32 column, const f32* sums) {
  UNROLL for (int i = 0; i < 2; ++i) {
    keep(slice, row + 8 * i + threadIdx.x % 32 / 4, column + threadIdx.x % 4 * 2, Wide<f32, 2>{sums[2 * i], sums[2 * i + 1]});
  }
}

// Each warp multiplies fragments.
template <class Tile, Format kFormat, class Left, class Right>
class TensorCore {
  static constexpr int kArea = Tile::kRows * Tile::kColumns;
  static constexpr int kWarpRows = kArea >= 16384 ? 64 : Tile::kRows < 32 ? 16 : 32;
  static constexpr int kWarpColumns = kArea >= 32768 ? 64 : Tile::kColumns < 32 ? 16 : 32;
  static constexpr int kDown = Tile::kRows / kWarpRows;
  static constexpr int kAcross = Tile::kColumns / kWarpColumns;
  static constexpr int kStep = 2 * Left::kChunk;

 public:
  static constexpr int kSlices = kThreads / 32 / (kDown * kAcross);
  static constexpr bool kWorksInBackground = false;

  METHOD void Multiply(const u8* left, const u8* right) {
    UNROLL for (int step = 0; step < Tile::kDepth; step += kStep * kSlices) {
      const u32 depth = kStep * slice_;
      u32 b[kWarpColumns / 16][4];
      UNROLL for (int j = 0; j < kWarpColumns / 16; ++j) load_fragments<Right, true>(b[j], right, column_, depth, 16 * j, step);
      UNROLL for (int i = 0; i < kWarpRows / 16; ++i) {
        u32 a[4];
        load_fragments<Left, false>(a, left, row_, depth, 16 * i, step);
        UNROLL for (int j = 0; j < kWarpColumns / 8; ++j) {
          multiply_fragments<kFormat>(sums_[i][j], a, b[j / 2][j % 2 * 2], b[j / 2][j % 2 * 2 + 1]);
        }
      }
    }
  }

  template <class Keep>
  METHOD void Spill(Keep keep) const {
    UNROLL for (int i = 0; i < kWarpRows / 16; ++i) {
      UNROLL for (int j = 0; j < kWarpColumns / 8; ++j) spill_fragment(keep, slice_, row_ + 16 * i, column_ + 8 * j, sums_[i][j]);
    }
  }

 private:
  const u32 column_ = threadIdx.x / 32 % kAcross * kWarpColumns;
  const u32 row_ = threadIdx.x / 32 / kAcross % kDown * kWarpRows;
  const u32 slice_ = threadIdx.x / 32 / (kAcross * kDown) % kSlices;
  f32 sums_[kWarpRows / 16][kWarpColumns / 8][4] = {};
};
