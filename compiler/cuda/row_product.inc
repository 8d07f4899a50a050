// One row times a matrix, as in decoding. Memory bounds it, so the weights go straight to
// registers, in chunks, many at a time. A block takes 16 columns, which are one panel.

constexpr int kOwnColumns = 16;

// How to use a chunk of weights, which is kColumns by kDepth of them.
template <class T, Format kFormat, bool kAlongDepth>
struct Floats {
  static constexpr int kChunk = 16 / sizeof(T);
  static constexpr int kColumns = kAlongDepth ? 1 : kChunk, kDepth = kChunk / kColumns;
  static constexpr int kStep = 1;  // Depths in one of the reader's.
  struct Scales {};

  METHOD Scales ScalesAt(idx, idx) const { return {}; }
  METHOD static void Add(f32 (&sums)[kColumns], const f32 (&x)[kDepth], Wide<u32> words, Scales) {
    UNROLL for (int i = 0; i < kChunk; ++i) {
      f32 weight = f32_from_bits(words.at[i % 4]);
      if constexpr (kFormat == Format::kF16) weight = from_f16(words.at[i / 2] >> i % 2 * 16);
      if constexpr (kFormat == Format::kBf16) weight = f32_from_bits(i % 2 ? words.at[i / 2] & 0xFFFF0000 : words.at[i / 2] << 16);
      sums[i % kColumns] = fmaf(x[i % kDepth], weight, sums[i % kColumns]);
    }
  }
  METHOD Wide<f32> Scaled(idx, Wide<f32> sums) const { return sums; }
};

// Signed code `i` of a word. It becomes part of a float's mantissa, as a conversion is slow.
template <int kBits>
INLINE f32 code_of(u32 word, int i) {
  constexpr u32 kMask = (1 << kBits) - 1, kMiddle = 1 << (kBits - 1);
  const u32 half = (word ^ 0xFFFFFFFF / kMask * kMiddle) >> i * kBits / 16 * 16;
  const int place = i * kBits % 16;
  return f32_from_bits((half & kMask << place) | (150 - place) << 23) - (f32)((1 << (23 - place)) + kMiddle);
}

// `scales(column, group)` gives those of 4 columns.
template <class ReadScales>
struct Int8 {
  static constexpr int kColumns = 16, kDepth = 1, kStep = 1;
  struct Scales {};

  METHOD Scales ScalesAt(idx, idx) const { return {}; }
  METHOD static void Add(f32 (&sums)[16], const f32 (&x)[1], Wide<u32> words, Scales) {
    UNROLL for (int i = 0; i < 16; ++i) sums[i] = fmaf(x[0], code_of<8>(words.at[i / 4], i % 4), sums[i]);
  }
  METHOD Wide<f32> Scaled(idx column, Wide<f32> sums) const {
    const Wide<f32> factors = scales(column, 0);
    UNROLL for (int i = 0; i < 4; ++i) sums.at[i] *= factors.at[i];
    return sums;
  }

  ReadScales scales;
};

template <class ReadScales>
struct Int4 {
  static constexpr int kColumns = 4, kDepth = 8, kStep = 8;
  using Scales = Wide<bf16>;

  METHOD Scales ScalesAt(idx column, idx depth) const { return scales(column, depth / 32); }
  METHOD static void Add(f32 (&sums)[4], const f32 (&x)[8], Wide<u32> words, Scales factors) {
    UNROLL for (int i = 0; i < 4; ++i) {
      f32 sum = 0;
      UNROLL for (int k = 0; k < 8; ++k) sum = fmaf(x[k], code_of<4>(words.at[i], k), sum);
      sums[i] = fmaf(sum, from_bf16(factors.at[i]), sums[i]);
    }
  }
  METHOD Wide<f32> Scaled(idx, Wide<f32> sums) const { return sums; }

  ReadScales scales;
};

// The part of the row that is in use. Alternate groups of 4 lie apart, so that threads which
// read 8 neighbours each do not meet in a bank.
constexpr int kStaged = 4096;
struct RowMemory {
  METHOD f32* At(u32 k) { return &row[k / 4 % 2][k / 8 * 4 + k % 4]; }

  alignas(16) f32 row[2][kStaged / 2 + 16];
  alignas(16) f32 sums[kThreads / 32][kOwnColumns];
};
INLINE RowMemory& row_memory() {
  __shared__ RowMemory memory;
  return memory;
}

// The constructor asks for the first weights, so they arrive while the row is being computed.
template <class Weights, class Locate>
class RowProduct {
 public:
  // `locate(column, depth)` finds a chunk.
  METHOD RowProduct(Weights weights, Locate locate, idx block, idx columns, idx depth)
      : weights_(weights), locate_(locate), first_(block * kOwnColumns), columns_(columns), depth_(depth) {
    Fetch(0);
  }

  // `left(k)` gives 4 neighbours, and `finish(0, 0, column, sums)` takes 4 columns.
  template <Format kFormat, class Left, class Finish>
  METHOD void Run(Left left, Finish finish) {
    RowMemory& memory = row_memory();
    f32 sums[Weights::kColumns] = {};
    ROLLED for (idx k = 0; k < depth_; k += kBatch) {
      if (k % kStaged == 0) Stage<kFormat>(memory, left, k);
      const Batch batch = next_;
      Fetch(k + kBatch);
      UNROLL for (int i = 0; i < kAhead; ++i) {
        const u32 at = k % kStaged + Depth(i);
        f32 x[Weights::kDepth];
        if constexpr (Weights::kDepth == 1) x[0] = *memory.At(at);
        UNROLL for (int j = 0; j + 4 <= Weights::kDepth; j += 4) {
          const Wide<f32> four = load_wide(memory.At(at + j));
          UNROLL for (int n = 0; n < 4; ++n) x[j + n] = four.at[n];
        }
        Weights::Add(sums, x, batch.words[i], batch.scales[i]);
      }
    }
    const Wide<f32> totals = Gather(memory, sums);
    const idx column = first_ + 4 * threadIdx.x;
    if (threadIdx.x < kOwnColumns / 4 && column < columns_) finish(0, 0, column, weights_.Scaled(column, totals));
  }

 private:
  static constexpr bool kAlongDepth = Weights::kColumns == 1;
  static constexpr int kAcross = kOwnColumns / Weights::kColumns, kDown = kThreads / kAcross;
  static constexpr int kAhead = Weights::kColumns * Weights::kDepth > 8 ? 4 : 8;
  static constexpr int kBatch = kAhead * kDown * Weights::kDepth;

  struct Batch {
    Wide<u32> words[kAhead];
    typename Weights::Scales scales[kAhead];
  };

  METHOD static u32 Column() { return (kAlongDepth ? threadIdx.x / kDown : threadIdx.x % kAcross) * Weights::kColumns; }
  METHOD static u32 Depth(int i) { return ((kAlongDepth ? threadIdx.x : threadIdx.x / kAcross) % kDown + i * kDown) * Weights::kDepth; }

  METHOD void Fetch(idx k) {
    UNROLL for (int i = 0; i < kAhead; ++i) {
      const idx column = first_ + Column(), depth = k + Depth(i);
      const auto found = locate_(column, depth / Weights::kStep);
      u32* const words = (next_.words[i] = {}).at;
      next_.scales[i] = {};
      if (depth >= depth_ || !found.is_inside) continue;
      // As it is volatile, it stays ahead of the arithmetic.
      asm volatile("ld.global.nc.v4.u32 {%0, %1, %2, %3}, [%4];"
                   : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3]) : "l"(found.first));
      next_.scales[i] = weights_.ScalesAt(column, depth);
    }
  }

  template <Format kFormat, class Left>
  METHOD void Stage(RowMemory& memory, Left left, idx k) const {
    const idx count = index_min((depth_ - k + kBatch - 1) / kBatch * kBatch, (idx)kStaged);
    if (k > 0) __syncthreads();
    for (int i = 4 * threadIdx.x; i < count; i += 4 * kThreads) {
      const auto given = left(k + i);
      Wide<f32> four;
      UNROLL for (int n = 0; n < 4; ++n) four.at[n] = k + i + n < depth_ ? widened<kFormat>(given.at[n]) : 0;
      store_wide(memory.At(i), four);
    }
    __syncthreads();
  }

  // Gives each of the first threads the totals of 4 columns.
  METHOD static Wide<f32> Gather(RowMemory& memory, f32 (&sums)[Weights::kColumns]) {
    constexpr int kFarthest = kAlongDepth ? kDown / 2 : 16, kNearest = kAlongDepth ? 1 : kAcross;
    const bool leads = kAlongDepth ? threadIdx.x % kDown == 0 : threadIdx.x % 32 < kAcross;
    UNROLL for (int i = 0; i < Weights::kColumns; ++i) {
      UNROLL for (int by = kFarthest; by >= kNearest; by /= 2) sums[i] += __shfl_xor_sync(kWholeWarp, sums[i], by);
      if (leads) memory.sums[kAlongDepth ? 0 : threadIdx.x / 32][Column() + i] = sums[i];
    }
    __syncthreads();
    Wide<f32> totals = {};
    UNROLL for (int warp = 0; warp < (kAlongDepth ? 1 : kThreads / 32); ++warp) {
      const Wide<f32> more = load_wide(&memory.sums[warp][threadIdx.x % 4 * 4]);
      UNROLL for (int n = 0; n < 4; ++n) totals.at[n] += more.at[n];
    }
    return totals;
  }

  const Weights weights_;
  const Locate locate_;
  const idx first_, columns_, depth_;
  Batch next_;
};
