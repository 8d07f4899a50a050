// A strip of f32 rows by panels of one of the narrow formats. A few rows widen
// the weights in registers. Many share a block of them that is widened once.

constexpr i64 kMostRowsInRegisters = 12;
constexpr i64 kGroup = Format::kGroup;
constexpr i64 kGroupBytes = Format::kGroupBytes;
// Sums of this many terms are added together, which limits rounding error.
constexpr i64 kBlockDepth = 512;
// The hardware fetches too late. A tile's panels share these bytes.
constexpr i64 kFetchAhead = 8192;
// Whether four sums fit in registers beside what widening needs.
constexpr bool kHasRoomForFour = kAccumulators >= (kGroup == 1 ? 6 : 12);

template <int kRows, int kPanels, class Body>
INLINE void for_tile(const Body& body) {
#pragma unroll
  for (int j = 0; j < kPanels; ++j) {
#pragma unroll
    for (int i = 0; i < kRows; ++i) body(i, j);
  }
}
#define TILE_BODY [&](int i, int j) __attribute__((always_inline))

INLINE Vector& sum_at(f32* c, int row, int panel) {
  return *(Vector*)(c + row * Tile::kColumns + panel * kLanes);
}

// Comes between steps. For Arm, the compiler would load and widen so far ahead that it spills.
template <int kRows, int kPanels>
INLINE void finish_step(const Vector (&sums)[kRows][kPanels]) {
#ifdef __aarch64__
  for_tile<kRows, kPanels>(TILE_BODY {
    const Vector sum = sums[i][j];
    asm volatile("" ::"w"(sum.s0123), "w"(sum.s4567), "w"(sum.s89ab), "w"(sum.scdef));
  });
  asm volatile("" ::: "memory");
#endif
}

// Near a panel's end, that is the start of the same panel of the next tile.
template <int kPanels>
INLINE const char* ahead_of(const AnyStrip& s, i64 offset, i64 panel_bytes) {
  offset += kFetchAhead / kPanels;
  return offset < panel_bytes ? s.b + offset : s.next + (offset - panel_bytes);
}

// Each sum is split into kChains, so that few rows need not wait for their own sums.
template <int kRows, int kPanels, int kChains, bool kAsBf16>
static __attribute__((noinline)) void multiply_tile(const AnyStrip& strip, f32* c) {
  const AnyStrip s = strip;
  const i64 panel_bytes = ceil_div(s.depth, kGroup) * kGroupBytes;
  using Sums = Vector[kChains][kRows][kPanels];
  const auto join = [](Sums& sums) __attribute__((always_inline)) {
#pragma unroll
    for (int chain = 1; chain < kChains; ++chain) {
      for_tile<kRows, kPanels>(TILE_BODY { sums[0][i][j] += sums[chain][i][j]; });
    }
  };
  for_tile<kRows, kPanels>(TILE_BODY { sum_at(c, i, j) = 0; });
  if constexpr (kGroup == 1) {
    Vector scales[kPanels];
    for_tile<1, kPanels>(TILE_BODY { scales[j] = Format::Scale(s.scales + j * s.scales_panel, 0); });
    for (i64 k = 0; k < s.depth;) {
      Sums sums = {};
      const auto add = [&](i64 at, int chain) __attribute__((always_inline)) {
        for_tile<kRows, kPanels>(TILE_BODY {
          const char* const group = s.b + j * s.b_panel + at * kGroupBytes;
          Vector& sum = sums[chain][i][j];
          if constexpr (kAsBf16) {
            sum = Bf16Products::Add(((const f32*)(s.a + i * s.a_row))[at], group, sum);
          } else {
            const Vector right = Format::Widen(group, 0) * scales[j];
            sum = multiply_add<Vector>(((const f32*)(s.a + i * s.a_row))[at], right, sum);
          }
        });
        if (kRows > 2) finish_step(sums[chain]);
      };
      constexpr int kStep = kChains > 1 ? 8 : 64 / kGroupBytes;
      const i64 end = index_min(k + kBlockDepth, s.depth);
#pragma nounroll
      for (; k + kStep <= end; k += kStep) {
        const char* ahead = ahead_of<kPanels>(s, k * kGroupBytes, panel_bytes);
        for_tile<kStep * kGroupBytes / 64, kPanels>(TILE_BODY { __builtin_prefetch(ahead + i * 64 + j * s.b_panel); });
        for_tile<kStep, 1>(TILE_BODY { add(k + i, i % kChains); });
      }
#pragma nounroll
      for (; k < end; ++k) add(k, 0);
      join(sums);
      for_tile<kRows, kPanels>(TILE_BODY {
        sum_at(c, i, j) += kAsBf16 ? Bf16Products::InOrder(sums[0][i][j]) : sums[0][i][j];
      });
    }
  } else {
    f32 padded[kRows][kGroup];
    for (i64 group = 0; group * kGroup < s.depth; ++group) {
      const char* a = s.a + group * kGroup * sizeof(f32);
      i64 a_row = s.a_row;
      if (const i64 rest = s.depth - group * kGroup; rest < kGroup) {
#pragma nounroll
        for (i64 e = 0; e < kRows * kGroup; ++e) {
          const i64 i = e / kGroup, k = e % kGroup;
          padded[i][k] = k < rest ? ((const f32*)(a + i * a_row))[k] : 0;
        }
        a = (const char*)padded;
        a_row = sizeof(padded[0]);
      }
      Sums sums = {};
#pragma nounroll
      for (i64 line = 0; line < kGroupBytes / 64; ++line, a += 8 * sizeof(f32)) {
        const i64 offset = group * kGroupBytes + line * 64;
        const char* ahead = ahead_of<kPanels>(s, offset, panel_bytes);
        for_tile<1, kPanels>(TILE_BODY { __builtin_prefetch(ahead + j * s.b_panel); });
#pragma unroll
        for (int k = 0; k < 8; ++k) {
          for_tile<kRows, kPanels>(TILE_BODY {
            Vector& sum = sums[k % kChains][i][j];
            sum = multiply_add<Vector>(((const f32*)(a + i * a_row))[k],
                                       Format::Widen(s.b + j * s.b_panel + offset, k), sum);
          });
          if (kRows > 1) finish_step(sums[k % kChains]);
        }
      }
      join(sums);
      for_tile<kRows, kPanels>(TILE_BODY {
        sum_at(c, i, j) =
            multiply_add(sums[0][i][j], Format::Scale(s.scales + j * s.scales_panel, group), sum_at(c, i, j));
      });
    }
  }
}

template <int kRows, int kMost, int kChains, bool kAsBf16>
INLINE void multiply_panels(AnyStrip s, f32* c) {
  const char* const next_strip = s.next;
  while (s.panels > 0) {
    const i64 done = s.panels >= kMost ? kMost : 1;
    s.next = done < s.panels ? s.b + done * s.b_panel : next_strip;
    (done == kMost ? multiply_tile<kRows, kMost, kChains, kAsBf16> : multiply_tile<kRows, 1, kChains, kAsBf16>)(s, c);
    s.panels -= done;
    s.b += done * s.b_panel;
    s.scales += done * s.scales_panel;
    c += done * kLanes;
  }
}

template <int kRows, bool kAsBf16>
INLINE void multiply_rows(const AnyStrip& s, f32* c) {
#ifdef __aarch64__
  // A Vector is four chains already, and a panel's scales take as many registers as its sums.
  constexpr int kChains = 1;
  constexpr int kFit = kGroupBytes / kGroup < 32 ? 1 : 4 / kRows;
#else
  constexpr int kChains = kGroup == 1 ? 1 : 2;
  constexpr int kFit = kAccumulators * 2 / 3 / kRows / kChains;
#endif
  multiply_panels<kRows, kFit >= 4 ? 4 : kFit >= 2 ? 2 : 1, kChains, kAsBf16>(s, c);
}

template <bool kAsBf16>
INLINE void multiply_in_registers(AnyStrip s, f32* c) {
  // One row is limited by memory, which is fastest as a single stream.
  if (s.all_rows == 1) return multiply_panels<1, 1, kHasRoomForFour ? 4 : 2, kAsBf16>(s, c);
  constexpr int kMost = kHasRoomForFour ? 4 : 2;
  while (s.rows > 0) {
    i64 done = 1;
    if (s.rows >= kMost) {
      multiply_rows<kMost, kAsBf16>(s, c);
      done = kMost;
    } else if (s.rows >= 2) {
      multiply_rows<2, kAsBf16>(s, c);
      done = 2;
    } else {
      multiply_rows<1, kAsBf16>(s, c);
    }
    s.rows -= done;
    s.a += done * s.a_row;
    c += done * Tile::kColumns;
  }
}

static __attribute__((noinline)) void multiply_in_blocks(const AnyStrip& s, Multiply multiply, f32* c) {
  alignas(64) Vector wide[kStripPanels][kBlockDepth];
  const i64 tiles = ceil_div(s.rows, kTileRows);
  const i64 step = ceil_div(kStripPanels * kGroupBytes / kGroup, tiles);
  i64 k = 0;
  do {
    const i64 depth = index_min(kBlockDepth, s.depth - k);
    for (i64 j = 0; j < s.panels; ++j) {
      const char* const b = s.b + j * s.b_panel;
      const char* const scales = s.scales + j * s.scales_panel;
      Vector scale = Format::Scale(scales, 0);
      for (i64 at = 0; at < depth; at += kGroup) {
        const i64 group = (k + at) / kGroup;
        if (kGroup > 1) scale = Format::Scale(scales, group);
#pragma unroll
        for (int i = 0; i < kGroup; ++i) wide[j][at + i] = Format::Widen(b + group * kGroupBytes, i) * scale;
      }
    }
    multiply({.a = (const f32*)s.a + k,
              .a_row = s.a_row >> 2,
              .a_step = 1,
              .b = (const f32*)wide,
              .b_panel = kBlockDepth * kLanes,
              .b_step = kLanes,
              .c = c,
              .depth = depth,
              .accumulate = k > 0,
              .ahead = s.next + k * tiles * step,
              .ahead_step = step},
             s.rows, s.panels);
    k += kBlockDepth;
  } while (k < s.depth);
}

KERNEL ingot_kernel(const AnyStrip& s, Multiply multiply, f32* sums) {
  if (s.all_rows > kMostRowsInRegisters) return multiply_in_blocks(s, multiply, sums);
  if constexpr (Bf16Products::kExist) {
    if (Bf16Products::Suit(s)) return multiply_in_registers<Bf16Products::kExist>(s, sums);
  }
  multiply_in_registers<false>(s, sums);
}
