// A strip of bytes by panels of i8 on x86, with exact sums in i32. Each byte of `a` is
// its number plus 128, since VNNI wants one operand unsigned. Without VNNI both
// are widened to i16, as x86's other product of bytes saturates.

#if defined(__AVX512F__)
constexpr int kPartLanes = 16;
#elif defined(__AVX2__)
constexpr int kPartLanes = 8;
#else
constexpr int kPartLanes = 4;
#endif
// What one register holds of a panel. A lane has kPerLane neighbours along k.
typedef i32 Part __attribute__((ext_vector_type(kPartLanes), aligned(4)));
constexpr int kPanelParts = kLanes / kPartLanes;
constexpr int kStripParts = kStripPanels * kPanelParts;

#if defined(__AVX512VNNI__) || (defined(__AVXVNNI__) && !defined(__AVX512F__))
using Left = u8;
using Right = i8;
INLINE void add_products(Part& sum, Part left, Part right) {
#ifdef __AVX512VNNI__
  asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(left), "v"(right));
#else
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(left), "x"(right));
#endif
}
#else
using Left = i16;
using Right = i16;
INLINE void add_products(Part& sum, Part left, Part right) {
#ifdef __AVX2__
  Part pairs;
  asm("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0" : "+v"(sum), "=&v"(pairs) : "v"(left), "v"(right));
#else
  asm("pmaddwd %2, %1; paddd %1, %0" : "+x"(sum), "+&x"(left) : "x"(right));
#endif
}
#endif
constexpr i64 kPerLane = 4 / sizeof(Right);
constexpr i64 kBlockSteps = 128;
constexpr i64 kBlockDepth = kBlockSteps * kPerLane;

// A block of the right operand, in the order in which a tile reads it.
struct Packed {
  alignas(64) Part parts[kBlockSteps][kStripParts];
  // What each row's sums start from, which takes away the 128s.
  Part start[kStripParts];
  i64 steps;
};

// From kPerLane rows of a panel.
INLINE void interleave(const char* rows, Part* parts) {
  typedef i8 Rows __attribute__((ext_vector_type(kPerLane * kLanes), aligned(1)));
  typedef Right Lanes __attribute__((ext_vector_type(kPerLane * kLanes), aligned(1)));
  const Rows bytes = *(const Rows*)rows;
#if defined(__AVX512VNNI__) || (defined(__AVXVNNI__) && !defined(__AVX512F__))
#define LANE(n) n, n + 16, n + 32, n + 48
#else
#define LANE(n) n, n + 16
#endif
#define LANES(n) LANE(n), LANE(n + 1), LANE(n + 2), LANE(n + 3)
  *(Lanes*)parts = __builtin_convertvector(
      __builtin_shufflevector(bytes, bytes, LANES(0), LANES(4), LANES(8), LANES(12)), Lanes);
}

static __attribute__((noinline)) void pack(const AnyStrip& s, i64 k, i64 depth, Packed& packed) {
  const Part offsets = kPerLane == 4 ? (i32)0x80808080 : 0x00800080;
  packed.steps = ceil_div(depth, kPerLane);
  for (i64 j = 0; j < s.panels; ++j) {
    const char* b = s.b + j * s.b_panel + k * kLanes;
    Part totals[2][kPanelParts] = {};
    const auto add = [&](const char* rows, i64 step, int turn) __attribute__((always_inline)) {
      Part* parts = packed.parts[step] + j * kPanelParts;
      interleave(rows, parts);
#pragma unroll
      for (int p = 0; p < kPanelParts; ++p) add_products(totals[turn][p], offsets, parts[p]);
    };
    i64 step = 0;
#pragma nounroll
    for (; (step + 2) * kPerLane <= depth; step += 2) {
      add(b + step * kPerLane * kLanes, step, 0);
      add(b + (step + 1) * kPerLane * kLanes, step + 1, 1);
    }
#pragma nounroll
    for (; step < packed.steps; ++step) {
      char padded[kPerLane * kLanes];
      const i64 first = step * kPerLane * kLanes;
      for (i64 i = 0; i < kPerLane * kLanes; ++i) padded[i] = first + i < depth * kLanes ? b[first + i] : 0;
      add(padded, step, 0);
    }
#pragma unroll
    for (int p = 0; p < kPanelParts; ++p) packed.start[j * kPanelParts + p] = -(totals[0][p] + totals[1][p]);
  }
}

struct Rows {
  const char* a;
  i64 a_row;
  i32* c;
  bool accumulate;
  const char* ahead;  // As in Block, for each step.
  i64 ahead_step;
};

template <int kRows, int kParts>
static __attribute__((noinline)) void multiply_tile(const Rows& rows, const Packed& packed, i64 first) {
  Part sums[kRows][kParts];
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
#pragma unroll
    for (int j = 0; j < kParts; ++j) sums[i][j] = packed.start[first + j];
  }
  const char* a = rows.a;
  const Part* b = packed.parts[0] + first;
  const char* ahead = rows.ahead;
#pragma nounroll
  for (i64 step = packed.steps; step > 0; --step) {
    __builtin_prefetch(ahead, 0, 2);
    Part right[kParts];
#pragma unroll
    for (int j = 0; j < kParts; ++j) right[j] = b[j];
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      const Part left = *(const i32*)(a + i * rows.a_row);
#pragma unroll
      for (int j = 0; j < kParts; ++j) add_products(sums[i][j], left, right[j]);
    }
    a += 4;
    b += kStripParts;
    ahead += rows.ahead_step;
  }
  i32* const c = rows.c + first * kPartLanes;
  const bool accumulate = rows.accumulate;
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
#pragma unroll
    for (int j = 0; j < kParts; ++j) {
      Part& out = *(Part*)(c + i * Tile::kColumns + j * kPartLanes);
      out = accumulate ? out + sums[i][j] : sums[i][j];
    }
  }
}

template <int kRows>
INLINE void multiply_rows(Rows rows, i64 depth, const Packed& packed, i64 parts) {
  alignas(64) Left copy[kRows][kBlockDepth];
  if (sizeof(Left) > 1 || depth % kPerLane != 0) {
#pragma nounroll
    for (int i = 0; i < kRows; ++i) {
      *(i32*)&copy[i][index_max(packed.steps - 1, 0) * kPerLane] = 0;
      for (i64 k = 0; k < depth; ++k) copy[i][k] = (u8)rows.a[i * rows.a_row + k];
    }
    rows.a = (const char*)copy;
    rows.a_row = sizeof(copy[0]);
  }
  constexpr int kMost = kPartLanes == 16 || kRows <= 2 ? 4 : 2;
  constexpr int kFewest = kPanelParts < kMost ? kPanelParts : kMost;
  i64 first = 0;
  for (; first + kMost <= parts; first += kMost) multiply_tile<kRows, kMost>(rows, packed, first);
  for (; first < parts; first += kFewest) multiply_tile<kRows, kFewest>(rows, packed, first);
}

KERNEL ingot_kernel(const AnyStrip& s, Multiply, f32* sums) {
  Packed packed;
  const i64 tiles = ceil_div(s.rows, 6);
  const i64 ahead_step = index_min(ceil_div(Tile::kColumns * kPerLane, tiles), 64);
  const char* ahead = s.next;
  i64 k = 0;
  do {
    const i64 depth = index_min(kBlockDepth, s.depth - k);
    pack(s, k, depth, packed);
    for (i64 row = 0; row < s.rows;) {
      const Rows rows = {s.a + row * s.a_row + k, s.a_row, (i32*)sums + row * Tile::kColumns, k > 0, ahead, ahead_step};
      const i64 rest = s.rows - row;
      const i64 parts = s.panels * kPanelParts;
      // Two tiles of 4 keep the multipliers busier than a 6 and a 2.
      if (rest >= 6 && rest != 8) {
        multiply_rows<6>(rows, depth, packed, parts);
        row += 6;
      } else if (rest >= 4) {
        multiply_rows<4>(rows, depth, packed, parts);
        row += 4;
      } else if (rest >= 2) {
        multiply_rows<2>(rows, depth, packed, parts);
        row += 2;
      } else {
        multiply_rows<1>(rows, depth, packed, parts);
        row += 1;
      }
      ahead += packed.steps * ahead_step;
    }
    k += kBlockDepth;
  } while (k < s.depth);
}
