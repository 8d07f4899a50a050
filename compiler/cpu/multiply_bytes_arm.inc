// A strip of bytes by panels of i8 on Arm, with exact sums in i32. Each byte of
// `a` is its number plus 128. A tile is up to three pairs of rows by one panel,
// and each instruction takes kStepDepth values of k.

typedef i32 Quad __attribute__((ext_vector_type(4), aligned(4)));
typedef i8 Bytes __attribute__((ext_vector_type(16), aligned(1)));
using PairSums = Quad[8];

#if defined(__ARM_FEATURE_MATMUL_INT8)
using Code = i8;
using Pair = Quad;
constexpr i64 kStepDepth = 8;
// Each of the sums is two rows by two columns.
INLINE void add_products(PairSums& sums, Pair left, Quad right, int part) {
  asm("smmla %0.4s, %1.16b, %2.16b" : "+w"(sums[part]) : "w"(left), "w"(right));
}
INLINE Quad four_sums(const PairSums& sums, int row, int quad) {
  const Quad a = sums[2 * quad], b = sums[2 * quad + 1];
  return row == 0 ? __builtin_shufflevector(a, b, 0, 1, 4, 5) : __builtin_shufflevector(a, b, 2, 3, 6, 7);
}
#else
#ifdef __ARM_FEATURE_DOTPROD
using Code = i8;
using Pair = f64;
constexpr i64 kStepDepth = 4;
INLINE void add_products(PairSums& sums, Pair left, Quad right, int part) {
  asm("sdot %0.4s, %1.16b, %2.4b[0]" : "+w"(sums[part]) : "w"(right), "w"(left));
  asm("sdot %0.4s, %1.16b, %2.4b[1]" : "+w"(sums[4 + part]) : "w"(right), "w"(left));
}
#else
using Code = i16;
using Pair = i32;
constexpr i64 kStepDepth = 1;
INLINE void add_products(PairSums& sums, Pair pair, Quad right, int part) {
  Quad left;
  left[0] = pair;
#pragma unroll
  for (int row = 0; row < 2; ++row) {
    Quad* const two = sums + 4 * row + 2 * part;
    asm("smlal %0.4s, %1.4h, %2.h[%c3]" : "+w"(two[0]) : "w"(right), "x"(left), "i"(row));
    asm("smlal2 %0.4s, %1.8h, %2.h[%c3]" : "+w"(two[1]) : "w"(right), "x"(left), "i"(row));
  }
}
#endif
INLINE Quad four_sums(const PairSums& sums, int row, int quad) { return sums[4 * row + quad]; }
#endif
constexpr int kParts = kStepDepth * sizeof(Code);
constexpr i64 kBlockDepth = 512 / sizeof(Code);
constexpr i64 kBlockSteps = kBlockDepth / kStepDepth;

// One step of a panel, column by column.
struct Step {
  Quad parts[kParts];
};

INLINE Step transpose(const char* rows) {
  Bytes bytes[kStepDepth];
#pragma unroll
  for (int k = 0; k < kStepDepth; ++k) bytes[k] = ((const Bytes*)rows)[k];
#pragma unroll
  for (int round = 1; round < kStepDepth; round *= 2) {
    Bytes zipped[kStepDepth + 1];
#pragma unroll
    for (int i = 0; i < kStepDepth / 2; ++i) {
      const Bytes a = bytes[i], b = bytes[i + kStepDepth / 2];
      asm("zip1 %0.16b, %1.16b, %2.16b" : "=w"(zipped[2 * i]) : "w"(a), "w"(b));
      asm("zip2 %0.16b, %1.16b, %2.16b" : "=w"(zipped[2 * i + 1]) : "w"(a), "w"(b));
    }
#pragma unroll
    for (int k = 0; k < kStepDepth; ++k) bytes[k] = zipped[k];
  }
  typedef Code Codes __attribute__((ext_vector_type(16), aligned(4)));
  Step step;
#pragma unroll
  for (int k = 0; k < kStepDepth; ++k) ((Codes*)&step)[k] = __builtin_convertvector(bytes[k], Codes);
  return step;
}

static __attribute__((noinline)) void pack_panel(const char* b, const char* ahead, i64 depth, Step* steps) {
  constexpr i64 kStepBytes = kStepDepth * kLanes;
#pragma nounroll
  for (; depth >= kStepDepth; depth -= kStepDepth, b += kStepBytes, ahead += kStepBytes) {
    for (int line = 0; line < kStepBytes; line += 64) __builtin_prefetch(ahead + line, 0, 2);
    *steps++ = transpose(b);
  }
  if (depth == 0) return;
  char padded[kStepBytes];
  for (i64 i = 0; i < kStepBytes; ++i) padded[i] = i < depth * kLanes ? b[i] : 0;
  *steps = transpose(padded);
}

// Two rows take turns, a step at a time. What follows their ends meets the panel's zeros.
static __attribute__((noinline)) void pack_pair(const char* first, const char* second, i64 depth, Pair* pairs) {
  typedef Code Codes __attribute__((ext_vector_type(16), aligned(4)));
  typedef Code Both __attribute__((ext_vector_type(32), aligned(4)));
#define AT(i) (i) / (2 * kStepDepth) * kStepDepth + (i) % kStepDepth + (i) / kStepDepth % 2 * 16
#define FOUR(i) AT(i), AT(i + 1), AT(i + 2), AT(i + 3)
  const auto interleave = [](Bytes a, Bytes b) __attribute__((always_inline)) {
    return __builtin_shufflevector(__builtin_convertvector(a ^ (i8)0x80, Codes), __builtin_convertvector(b ^ (i8)0x80, Codes),
                                   FOUR(0), FOUR(4), FOUR(8), FOUR(12), FOUR(16), FOUR(20), FOUR(24), FOUR(28));
  };
  Both* out = (Both*)pairs;
  i64 k = 0;
#pragma nounroll
  for (; k + 16 <= depth; k += 16) *out++ = interleave(*(const Bytes*)(first + k), *(const Bytes*)(second + k));
  if (k == depth) return;
  char rest[2][16] = {};
  for (i64 i = 0; k + i < depth; ++i) rest[0][i] = first[k + i], rest[1][i] = second[k + i];
  *out = interleave(*(const Bytes*)rest[0], *(const Bytes*)rest[1]);
}

template <int kPairs>
static __attribute__((noinline)) void multiply_tile(const Pair* a, const Step* b, i64 steps, i64 rows, bool accumulate, i32* c) {
  PairSums sums[kPairs] = {};
#pragma nounroll
  for (const Step* const end = b + steps; b != end; ++a, ++b) {
#pragma unroll
    for (int part = 0; part < kParts; ++part) {
      // Loads in pairs would take more of the core's dispatch slots.
      const Quad right = ((const volatile Quad*)b->parts)[part];
#pragma unroll
      for (int i = 0; i < kPairs; ++i) add_products(sums[i], a[i * kBlockSteps], right, part);
    }
  }
#pragma unroll
  for (int row = 0; row < 2 * kPairs; ++row) {
    if (row == 2 * kPairs - 1 && row == rows) return;
#pragma unroll
    for (int quad = 0; quad < 4; ++quad) {
      Quad& out = ((Quad*)(c + row * Tile::kColumns))[quad];
      const Quad sum = four_sums(sums[row / 2], row % 2, quad);
      out = accumulate ? out + sum : sum;
    }
  }
}

KERNEL ingot_kernel(const AnyStrip& s, Multiply, f32* sums) {
  alignas(64) Step right[kStripPanels][kBlockSteps];
  alignas(64) Pair left[3][kBlockSteps];
  i64 k = 0;
  do {
    const i64 depth = index_min(kBlockDepth, s.depth - k);
    for (i64 j = 0; j < s.panels; ++j) {
      const i64 offset = j * s.b_panel + k * kLanes;
      pack_panel(s.b + offset, s.next + offset, depth, right[j]);
    }
    for (i64 row = 0; row < s.rows; row += 6) {
      const i64 rows = index_min(s.rows - row, 6);
      const char* const a = s.a + row * s.a_row + k;
      for (i64 i = 0; i < rows; i += 2) {
        pack_pair(a + i * s.a_row, a + index_min(i + 1, rows - 1) * s.a_row, depth, left[i / 2]);
      }
      const auto tile = rows > 4 ? multiply_tile<3> : rows > 2 ? multiply_tile<2> : multiply_tile<1>;
      for (i64 j = 0; j < s.panels; ++j) {
        tile(left[0], right[j], ceil_div(depth, kStepDepth), rows, k > 0, (i32*)sums + row * Tile::kColumns + j * kLanes);
      }
    }
    k += kBlockDepth;
  } while (k < s.depth);
}
