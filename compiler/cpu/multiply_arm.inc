// The register tile on Arm, for multiply.inc. Six rows by one panel fill all 32
// registers: 24 sums, four values of `a` for each row, and two parts of `b`.
// The assembly is volatile, since the compiler would load early and then spill.

typedef f32 Quad __attribute__((ext_vector_type(4), aligned(4)));

template <int kRows, int kPanels>
struct Registers {
  Quad sums[kRows][4 * kPanels] = {};
  Quad left[kRows];
  const f32* b[kPanels];

  // Adds the products at one k. A register of `left` serves `together` rows, from `lane` on.
  METHOD void Step(int together, int lane, i64 b_step) {
#pragma unroll
    for (int half = 0; half < 2 * kPanels; ++half) {
      Quad right[2];
      asm volatile("ldp %q0, %q1, [%2, %3]" : "=w"(right[0]), "=w"(right[1]) : "r"(b[half / 2]), "i"(half % 2 * 32) : "memory");
#pragma unroll
      for (int n = 0; n < 2 * kRows; ++n) {
        const int i = n % kRows, j = n / kRows;
        asm volatile("fmla %0.4s, %1.4s, %2.s[%c3]"
                     : "+w"(sums[i][2 * half + j])
                     : "w"(right[j]), "w"(left[i / together]), "i"(lane + i % together));
      }
      if (half % 2 == 1) b[half / 2] += b_step;
    }
  }
};

template <int kRows, int kPanels>
INLINE void add_run(const Block& block, const f32* a, const char*& ahead, Registers<kRows, kPanels>& r) {
  i64 k = block.depth;
  if (block.a_step == 1) {
#pragma nounroll
    for (; k >= 4; k -= 4, a += 4) {
#pragma unroll
      for (int i = 0; i < kRows; ++i) r.left[i] = *(const Quad*)(a + i * block.a_row);
#pragma unroll
      for (int lane = 0; lane < 4; ++lane) {
        if (kRows > 2) __builtin_prefetch(ahead + lane * block.ahead_step, 0, 2);
        r.Step(1, lane, block.b_step);
      }
      ahead += 4 * block.ahead_step;
    }
  } else if (kRows % 2 == 0 && block.a_row == 1) {
#pragma nounroll
    for (; k > 0; --k, a += block.a_step) {
#pragma unroll
      for (int i = 0; i < kRows / 2; ++i) asm volatile("ldr %d0, [%1, %2]" : "=w"(r.left[i]) : "r"(a), "i"(8 * i) : "memory");
      r.Step(2, 0, block.b_step);
    }
  }
#pragma nounroll
  for (; k > 0; --k, a += block.a_step) {
#pragma unroll
    for (int i = 0; i < kRows; ++i) asm volatile("ldr %s0, [%1, %2]" : "=w"(r.left[i]) : "r"(a), "r"(4 * i * block.a_row) : "memory");
    r.Step(1, 0, block.b_step);
  }
}

template <int kRows, int kPanels>
static __attribute__((noinline)) void multiply_tile(const Block& whole, const f32* a, const f32* b, f32* c,
                                                    const char* ahead) {
  const Block block = whole;
  Registers<kRows, kPanels> r;
#pragma unroll
  for (int j = 0; j < kPanels; ++j) r.b[j] = b + j * block.b_panel;
  i64 run = 0;
#pragma nounroll
  do {
    add_run(block, a + (block.runs == 0 ? 0 : block.run_starts[run]), ahead, r);
  } while (++run < block.runs);
#pragma unroll
  for (int n = 0; n < kRows * 4 * kPanels; ++n) {
    const int i = n / (4 * kPanels), j = n % (4 * kPanels);
    Quad& out = ((Quad*)(c + i * Tile::kColumns))[j];
    out = block.accumulate ? out + r.sums[i][j] : r.sums[i][j];
  }
}

