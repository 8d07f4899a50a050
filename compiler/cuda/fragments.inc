// The tensor cores' products of a warp, and the loads of their operands.

template <Format kFormat>
constexpr bool kHasTensorCores = __CUDA_ARCH__ >= 800 || kFormat == Format::kF16;

// A warp adds to [16, 8] sums the product of 8 words of depth. A word is two
// halves, or one f32 rounded to TF32. With g = lane / 4 and m = lane % 4:
//   c[i] is row g + i / 2 * 8, column 2 * m + i % 2;
//   a[i] is row g + i % 2 * 8, word m + i / 2 * 4;
//   b0 and b1 are column g, words m and m + 4.
template <Format kFormat>
INLINE void multiply_fragments(f32 (&c)[4], const u32 (&a)[4], u32 b0, u32 b1) {
#define SUMS "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
#define MMA(shape, type)                                                \
  asm("mma.sync.aligned." shape ".row.col.f32." type "." type ".f32 "   \
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : SUMS : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  if constexpr (kFormat == Format::kF32) {
    MMA("m16n8k8", "tf32");
  } else if constexpr (kFormat == Format::kBf16) {
    MMA("m16n8k16", "bf16");
  } else if constexpr (__CUDA_ARCH__ >= 800) {
    MMA("m16n8k16", "f16");
  } else {
    UNROLL for (int i = 0; i < 2; ++i) {
      asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
          : SUMS : "r"(a[2 * i]), "r"(a[2 * i + 1]), "r"(i == 0 ? b0 : b1));
    }
  }
}

// 16 outer positions by 8 words of depth: one left fragment, or two right ones. They start at
// `outer` and `depth`, plus steps that the compiler knows.
template <class Operand, bool kIsRight>
INLINE void load_fragments(u32 (&words)[4], const u8* slab, u32 outer, u32 depth, u32 more_outer, u32 more_depth) {
  const u32 lane = threadIdx.x % 32;
  const auto outer_of = [&](u32 quarter) { return outer + 8 * (kIsRight ? quarter / 2 : quarter % 2); };
  const auto depth_of = [&](u32 quarter) { return depth + Operand::kChunk * (kIsRight ? quarter % 2 : quarter / 2); };
  constexpr bool kIsF32 = sizeof(typename Operand::T) == 4;
#define LDMATRIX(form, offset)                                                          \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])         \
               : "r"(shared_address(slab) + (u32)(offset)) : "memory")
  if constexpr (Operand::kAlongDepth) {
    LDMATRIX("", Operand::At(outer_of(lane / 8) + lane % 8, depth_of(lane / 8), more_outer, more_depth));
  } else if constexpr (!kIsF32) {
    LDMATRIX(".trans", Operand::At(outer_of(lane / 8), depth_of(lane / 8) + lane % 8, more_outer, more_depth));
  } else {
    UNROLL for (int i = 0; i < 4; ++i) {
      words[i] = *(const u32*)(slab + Operand::At(outer + lane / 4, depth + lane % 4, more_outer + outer_of(i) - outer, more_depth + depth_of(i) - depth));
    }
  }
  if constexpr (kIsF32) {
    UNROLL for (u32& word : words) asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(word) : "f"(f32_from_bits(word)));
  }
}
