// Arm's products of bf16 with sums in f32. They round as widening and a fused
// multiply-add do, in half the instructions, but both operands must be bf16.
// BFDOT and BFMMLA are faster still, but round otherwise and flush small numbers.

#ifdef __ARM_FEATURE_BF16_VECTOR_ARITHMETIC
struct Bf16Products {
  static constexpr bool kExist = __is_same(Format, Bf16);

  // As they are in a model of bf16.
  METHOD static bool Suit(const AnyStrip& s) {
    u32 bits = 0;
    for (i64 i = 0; i < s.rows; ++i) {
      for (i64 k = 0; k < s.depth; ++k) bits |= ((const u32*)(s.a + i * s.a_row))[k];
    }
    return (bits & 0xFFFF) == 0;
  }

  // Of each eight columns, `sum` has the even ones and then the odd ones.
  METHOD static Vector Add(f32 number, const char* group, Vector sum) {
    typedef f32 Quad __attribute__((ext_vector_type(4), aligned(1)));
    struct {
      Quad quads[4];
    } parts = __builtin_bit_cast(decltype(parts), sum);
    Quad left;
    left[0] = number;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const Quad right = ((const Quad*)group)[i];
      asm("bfmlalb %0.4s, %1.8h, %2.h[1]" : "+w"(parts.quads[2 * i]) : "w"(right), "x"(left));
      asm("bfmlalt %0.4s, %1.8h, %2.h[1]" : "+w"(parts.quads[2 * i + 1]) : "w"(right), "x"(left));
    }
    return __builtin_bit_cast(Vector, parts);
  }

  METHOD static Vector InOrder(Vector sum) {
    return __builtin_shufflevector(sum, sum, 0, 4, 1, 5, 2, 6, 3, 7, 8, 12, 9, 13, 10, 14, 11, 15);
  }
};
#else
struct Bf16Products {
  static constexpr bool kExist = false;
  static bool Suit(const AnyStrip&);
  static Vector Add(f32, const char*, Vector);
  static Vector InOrder(Vector);
};
#endif

