// What CUDA kernels need beyond the shared prelude.

#define INLINE static __device__ __forceinline__
#define METHOD __device__ __forceinline__
#define VECTORIZE
#define VECTORIZE_RAGGED
#define VECTORIZE_SHORT
#define VECTORIZE_WHOLE
#define VECTORIZE_32_LANES
#define UNARY(name, number) name
#define BINARY(name, number) binary_##name

INLINE i32 bits_of(f32 x) { return __float_as_int(x); }
INLINE i64 bits_of(f64 x) { return __double_as_longlong(x); }
INLINE f32 f32_from_bits(u32 x) { return __uint_as_float(x); }
INLINE f32 float_from_bits(i32 x) { return __int_as_float(x); }
INLINE f64 float_from_bits(i64 x) { return __longlong_as_double(x); }

#define BUILTIN(name, builtin)                     \
  INLINE f32 name(f32 x) { return builtin##f(x); } \
  INLINE f64 name(f64 x) { return builtin(x); }
BUILTIN(abs_of, fabs)
BUILTIN(sqrt_of, sqrt)
BUILTIN(floor_of, floor)
BUILTIN(ceil_of, ceil)
BUILTIN(trunc_of, trunc)
BUILTIN(round_of, rint)

template <typename T>
INLINE T binary_atan2(T a, T b) { return atan2(a, b); }
template <typename T>
INLINE T binary_fmod(T a, T b) { return fmod(a, b); }
// CUDA's pow may miss a whole result by a bit, which a cast to an integer shows.
template <typename T>
INLINE T binary_pow(T a, T b) {
  const T power = pow(a, b);
  const bool is_whole = a == round_of(a) && b == round_of(b) && b >= 0;
  return is_whole ? round_of(power) : power;
}

#define CONVERTS_F16
INLINE f32 from_f16(f16 x) {
  f32 result;
  asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(x));
  return result;
}
INLINE f16 to_f16(f32 x) {
  f16 result;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result) : "f"(x));
  return result;
}

#if __CUDA_ARCH__ >= 800
#define CONVERTS_BF16
INLINE bf16 to_bf16(f32 x) {
  bf16 result;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(result) : "f"(x));
  return result;
}
#endif

INLINE f32 copysign_of(f32 a, f32 b) { return copysignf(a, b); }
INLINE f64 copysign_of(f64 a, f64 b) { return copysign(a, b); }
INLINE f32 exp_f32(f32 x) { return expf(x); }
INLINE f32 expm1_f32(f32 x) { return expm1f(x); }
INLINE f32 log_f32(f32 x) { return logf(x); }
INLINE f32 log1p_f32(f32 x) { return log1pf(x); }
INLINE f32 tanh_f32(f32 x) { return tanhf(x); }
// A division has a branch for rare operands, which keeps neighbouring work from overlapping it.
INLINE f32 sigmoid_f32(f32 x) {
  const f32 divisor = 1 + expf(-x);
  f32 guess;
  asm("rcp.approx.f32 %0, %1;" : "=f"(guess) : "f"(divisor));
  return guess == 0 ? 0 : fmaf(guess, fmaf(-divisor, guess, 1), guess);
}
INLINE f32 erf_f32(f32 x) { return erff(x); }
INLINE f32 one_plus_erf_f32(f32 x) { return 1 + erff(x); }
INLINE f32 sin_f32(f32 x) { return sin(x); }
INLINE f32 cos_f32(f32 x) { return cos(x); }
INLINE f32 tan_f32(f32 x) { return tan(x); }
INLINE f32 asin_f32(f32 x) { return asin(x); }
INLINE f32 acos_f32(f32 x) { return acos(x); }
INLINE f32 atan_f32(f32 x) { return atan(x); }
INLINE f32 atan2_f32(f32 a, f32 b) { return atan2(a, b); }
INLINE f32 pow_f32(f32 a, f32 b) { return pow(a, b); }
INLINE f64 exp_f64(f64 x) { return exp(x); }
INLINE f64 log_f64(f64 x) { return log(x); }

template <class T>
INLINE T add_square(T total, T x) { return total + x * x; }
