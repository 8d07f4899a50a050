// The types that products take, and the tensor cores' instruction for each.

enum class Format { kF32, kF16, kBf16 };

// A warp adds to [16, 8] sums the product of 8 words of depth. A word is two
// halves, or one f32 rounded to TF32. With g = lane / 4 and m = lane % 4:
//   c[i] is row g + i / 2 * 8, column 2 * m + i % 2;
//   a[i] is row g + i % 2 * 8, word m + i / 2 * 4;
//   b[i] is column g, word m + 4 * i.
template <Format kFormat>
INLINE void multiply_fragments(f32 (&c)[4], const u32 (&a)[4], const u32 (&b)[2]) {
#define MMA(shape, type)                                                   \
  asm volatile("mma.sync.aligned." shape ".row.col.f32." type "." type ".f32 "  \
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"    \
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                     \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
  if constexpr (kFormat == Format::kF32) MMA("m16n8k8", "tf32");
  if constexpr (kFormat == Format::kF16) MMA("m16n8k16", "f16");
  if constexpr (kFormat == Format::kBf16) MMA("m16n8k16", "bf16");
}
