// Scalar operations of generated kernels, on every device. The device's own
// part comes first, and defines INLINE, METHOD and the bit casts.

#define INFINITE f32_from_bits(0x7F800000)
#define NOT_A_NUMBER f32_from_bits(0x7FC00000)

// Only an empty tensor has a size of 0 to divide by, and nothing reads it.
INLINE i64 index_floordiv_natural(i64 a, i64 b) {
  return (u64)a / (u64)(b == 0 ? 1 : b);
}
INLINE i64 index_mod_natural(i64 a, i64 b) {
  return (u64)a % (u64)(b == 0 ? 1 : b);
}
// A division under a condition could not be moved out of a loop.
INLINE i64 index_floordiv(i64 a, i64 b) {
  const i64 divisor = b == 0 ? 1 : b;
  return a / divisor - (a % divisor != 0 && (a < 0) != (b < 0));
}
INLINE i64 index_mod(i64 a, i64 b) {
  return a - (b == 0 ? 1 : b) * index_floordiv(a, b);
}
INLINE i64 index_min(i64 a, i64 b) { return a < b ? a : b; }
INLINE i64 index_max(i64 a, i64 b) { return a > b ? a : b; }
INLINE i64 index_eq(i64 a, i64 b) { return a == b; }
INLINE i64 index_lt(i64 a, i64 b) { return a < b; }
INLINE i64 index_le(i64 a, i64 b) { return a <= b; }
INLINE i64 clamp_index(i64 i, i64 size) {
  return index_max(index_min(i, size - 1), 0);
}

// Integers wrap, and no operand makes these undefined.
#define GENERIC \
  template <class T> \
  INLINE T
GENERIC add_of(T a, T b) { return (T)((u64)a + (u64)b); }
GENERIC sub_of(T a, T b) { return (T)((u64)a - (u64)b); }
GENERIC mul_of(T a, T b) { return (T)((u64)a * (u64)b); }
GENERIC neg_of(T a) { return (T)(0 - (u64)a); }
GENERIC abs_of(T a) { return a < 0 ? neg_of(a) : a; }
GENERIC div_of(T a, T b) {
  return b == 0 ? 0 : (b + 0LL == -1 ? neg_of(a) : (T)(a / b));
}
GENERIC fmod_of(T a, T b) { return b == 0 || b + 0LL == -1 ? 0 : (T)(a % b); }
GENERIC shl_of(T a, T b) {
  return (u64)b >= 8 * sizeof(T) ? 0 : (T)((u64)a << b);
}
GENERIC shr_of(T a, T b) { return (T)((i64)a >> ((u64)b > 63 ? 63 : b)); }
GENERIC pow_of(T base, T exponent) {
  if (exponent < 0) {
    if (base + 0LL == -1) return exponent & 1 ? base : 1;
    return base == 1;
  }
  T power = 1;
  for (; exponent != 0; exponent >>= 1, base = mul_of(base, base)) {
    if (exponent & 1) power = mul_of(power, base);
  }
  return power;
}
// With a constant `b`, each is one instruction.
GENERIC max_of(T a, T b) { return (b != b) | (a < b) ? b : a; }
GENERIC min_of(T a, T b) { return (b != b) | (a > b) ? b : a; }

// Out of range, these give what x86 gives eager.
template <class T>
INLINE i64 to_i64(T x) {
  return (i64)((x >= (T)-0x1p63) & (x < (T)0x1p63) ? x : (T)-0x1p63);
}
template <class T>
INLINE i32 to_i32(T x) {
  return (i32)((x >= (T)-0x1p31) & (x < (T)0x1p31) ? x : (T)-0x1p31);
}

INLINE f32 from_bf16(bf16 x) { return f32_from_bits((u32)x << 16); }
#ifndef CONVERTS_BF16
INLINE bf16 to_bf16(f32 x) {
  const u32 bits = bits_of(x);
  return x != x ? 0x7FC0 : (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
}
#endif
#ifndef CONVERTS_F16
INLINE f32 from_f16(f16 x) {
  const u32 rest = x & 0x7FFF;
  const u32 normal = (rest << 13) + (rest >= 0x7C00 ? 0x70000000 : 0x38000000);
  const u32 tiny = bits_of((f32)(i32)rest * 0x1p-24F);
  return f32_from_bits((rest < 0x400 ? tiny : normal) | (x & 0x8000U) << 16);
}
INLINE f16 to_f16(f32 x) {
  const u32 rest = bits_of(x) & 0x7FFFFFFF;
  // Next to 0.5, an f32 has the spacing of the smallest f16 values.
  const u32 tiny = bits_of(f32_from_bits(rest) + 0.5F) - 0x3F000000;
  const u32 normal = (rest - 0x38000000 + 0xFFF + ((rest >> 13) & 1)) >> 13;
  const u32 huge = rest > 0x7F800000 ? 0x7E00 : 0x7C00;
  const u32 finite = rest < 0x38800000 ? tiny : normal;
  return (rest >= 0x47800000 ? huge : finite) | ((bits_of(x) >> 16) & 0x8000);
}
#endif

template <class T, class Wide>
struct Sum {
  Wide total = 0;
  METHOD void Add(T x) { total += (Wide)x; }
  METHOD void AddSquare(T x) { total = add_square(total, (Wide)x); }
  METHOD T Result() const { return (T)total; }
};

// A long sum whose error does not grow with its length, in a loop of f32 lanes.
struct SumOfBlocks : Sum<f32, f32> {
  f64 earlier = 0;
  METHOD void EndBlock() {
    earlier += total;
    total = 0;
  }
  METHOD f32 Result() const { return (f32)earlier; }
};

template <class T, class Wide>
struct Product {
  Wide total = 1;
  METHOD void Add(T x) { total *= (Wide)x; }
  METHOD T Result() const { return (T)total; }
};

template <class T, bool kLargest>
struct Extreme {
  static constexpr T kMost = (T)-1 > 0 ? (T)-1 : (T)(~0ULL >> (65 - 8 * sizeof(T)));
  T best = kLargest ? (T)~kMost : kMost;
  METHOD void Add(T x) { best = (kLargest ? x > best : x < best) ? x : best; }
  METHOD T Result() const { return best; }
};

// Floats are compared as integers of the same order, with NaN beyond infinity:
// unlike a NaN-aware comparison, that vectorises.
template <class T, class Bits, bool kLargest>
struct FloatExtreme {
  static constexpr Bits kMost = Extreme<Bits, true>::kMost;
  Extreme<Bits, kLargest> key = {
      Flip(bits_of((T)(kLargest ? -INFINITE : INFINITE)))};
  METHOD static Bits Flip(Bits bits) { return bits < 0 ? bits ^ kMost : bits; }
  METHOD void Add(T x) {
    // A NaN gets the sign that wins. With a condition, the loop might stay scalar.
    const Bits bits = bits_of(x);
    const Bits sign_if_nan = (bits_of((T)INFINITE) - (bits & kMost)) & ~kMost;
    key.Add(Flip(kLargest ? bits & ~sign_if_nan : bits | sign_if_nan));
  }
  METHOD T Result() const { return float_from_bits(Flip(key.best)); }
};
template <bool kLargest>
struct Extreme<f32, kLargest> : FloatExtreme<f32, i32, kLargest> {};
template <bool kLargest>
struct Extreme<f64, kLargest> : FloatExtreme<f64, i64, kLargest> {};

template <class T, bool kLargest>
struct ArgExtreme {
  T best = 0;
  i64 position = 0;
  METHOD void Add(T x, i64 i) {
    const bool beats = x != x || (kLargest ? x > best : x < best);
    if (i == 0 || (beats && best == best)) {
      best = x;
      position = i;
    }
  }
  METHOD i64 Result() const { return position; }
};
