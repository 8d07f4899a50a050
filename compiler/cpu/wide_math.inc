// Branch-free functions that compute in f64, by Taylor series. Each is within 3
// units in the last place of its own type.

constexpr f64 kPi = 3.141592653589793;
constexpr f64 kLog2OfE = 1.4426950408889634;
// ln(2) in two parts, the first short enough for an exact product.
constexpr f64 kLn2High = 0x1.62E42FEEP-1;
constexpr f64 kLn2Low = 0x1.A39EF35793C76P-33;

INLINE f64 wide_power_of_two(i64 n) { return float_from_bits((i64)(((u64)n + 1023) << 52)); }

INLINE f64 exp_f64(f64 x) {
  constexpr f64 kWideRounder = 0x1.8p52;
  // Multiplying down to zero would take the processor's slow path.
  const bool vanishes = x < -746;
  const f64 within = vanishes ? 0 : (x > 710 ? 710 : x);
  const f64 rounded = multiply_add(within, kLog2OfE, kWideRounder);
  const f64 whole = rounded - kWideRounder;
  const f64 r = multiply_add(whole, -kLn2Low, multiply_add(whole, -kLn2High, within));
  const f64 tail = polynomial(r, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040, 1.0 / 40320, 1.0 / 362880,
                              1.0 / 3628800, 1.0 / 39916800, 1.0 / 479001600, 1.0 / 6227020800);
  // Only the low bits of each half count, so the shift need not keep the sign.
  const u64 n = (u64)bits_of(rounded) - (u64)bits_of(kWideRounder);
  const f64 result = (1 + multiply_add(r * r, tail, r)) * wide_power_of_two(n >> 1) * wide_power_of_two(n - (n >> 1));
  return vanishes ? 0 : result;
}

INLINE f64 log_f64(f64 x) {
  constexpr u64 kRootOfHalf = 0x3FE6A09E667F3BCD;
  const bool is_tiny = x < 0x1p-1022;
  // x = 2^n * (1 + f), with 1 + f between the square roots of 1/2 and 2.
  const u64 shifted = (u64)bits_of(is_tiny ? x * 0x1p52 : x) - kRootOfHalf;
  const f64 n = (f64)((i32)(shifted >> 32) >> 20) - (is_tiny ? 52 : 0);
  const f64 f = float_from_bits((i64)((shifted & 0xFFFFFFFFFFFFF) + kRootOfHalf)) - 1;
  const f64 s = f / (2 + f);
  const f64 z = s * s;
  const f64 tail = z * polynomial(z, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11, 2.0 / 13, 2.0 / 15, 2.0 / 17, 2.0 / 19, 2.0 / 21);
  const f64 result = multiply_add(n, kLn2High, f + multiply_add(s, tail - f, n * kLn2Low));
  const f64 infinity = __builtin_inf();
  const f64 special = x == 0 ? -infinity : (x < 0 ? __builtin_nan("") : x);
  return (x > 0) & (x < infinity) ? result : special;
}

// To 35 bits, for an x that is not negative.
INLINE f64 wide_log2(f32 x) {
  i32 n = 0;
  const f64 f = log_fraction(x, n);
  const f64 s = f / (2 + f);
  const f64 series = polynomial(s * s, 2.0, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11, 2.0 / 13);
  const f32 whole = x == 0 ? -__builtin_inff() : (x < __builtin_inff() ? (f32)n : x);
  return multiply_add(s * kLog2OfE, series, (f64)whole);
}

INLINE f32 narrow_exp2(f64 x) {
  const f32 rough = (f32)x;
  const f32 rounded = (rough < -151 ? 0 : (rough > 129 ? 129 : rough)) + kRounder;
  const f32 r = (f32)((x - (rounded - kRounder)) * (1 / kLog2OfE));
  const i32 n = (i32)((u32)bits_of(rounded) - (u32)bits_of(kRounder));
  const f32 result = (1 + expm1_near_zero(r)) * power_of_two(n >> 1) * power_of_two(n - (n >> 1));
  return rough < -151 ? 0 : (rough > 129 ? __builtin_inff() : result);
}

INLINE f32 pow_f32(f32 x, f32 y) {
  const f32 size = abs_of(x);
  const f32 power = (size == 1) & (y == y) ? 1 : narrow_exp2(y * wide_log2(size));
  const bool is_whole = floor_of(y) == y;
  const bool is_odd = is_whole & (floor_of(y * 0.5F) != y * 0.5F);
  const bool is_complex = (x < 0) & (size < __builtin_inff()) & !is_whole;
  const f32 result = is_complex ? __builtin_nanf("") : (is_odd ? copysign_of(power, x) : power);
  return (y == 0) | (x == 1) ? 1 : result;
}

// sin(x + pi * turn), right to the precision of f32 however large x is.
INLINE f64 shifted_sine(f64 x, f64 turn) {
  // 1 / pi in parts of 29 bits, whose products with an f32 are exact.
  constexpr f64 kParts[] = {0x1.45F306DP-2, 0x1.9391054P-31, 0x1.4FE13ABP-60, 0x1.D1F534DP-89, 0x1.B81B6C5P-118};
  bool is_odd = false;
#pragma unroll
  for (const f64 part : kParts) {
    const f64 product = x * part;
    const f64 whole = round_of(product + turn);
    turn += product - whole;
    is_odd ^= floor_of(whole * 0.5) != whole * 0.5;
  }
  turn = multiply_add(x, 0x1.5993C439041FEP-149, turn);
  const f64 sine = turn * polynomial(turn * turn, kPi, -5.16771278004997, 2.5501640398773455, -0.5992645293207921,
                                     0.08214588661112823, -0.0073704309457143504, 0.00046630280576761255);
  return is_odd ? -sine : sine;
}

INLINE f32 sin_f32(f32 x) { return x == 0 ? x : (f32)shifted_sine(x, 0); }
INLINE f32 cos_f32(f32 x) { return (f32)shifted_sine(x, 0.5); }
INLINE f32 tan_f32(f32 x) { return x == 0 ? x : (f32)(shifted_sine(x, 0) / shifted_sine(x, 0.5)); }

// atan2, to the precision of f32.
INLINE f64 angle_of(f64 y, f64 x) {
  const bool is_steep = abs_of(y) > abs_of(x);
  const f64 least = is_steep ? abs_of(x) : abs_of(y);
  const f64 most = is_steep ? abs_of(y) : abs_of(x);
  const bool both_infinite = (least == __builtin_inf()) & (most == least);
  const f64 low = both_infinite ? 1 : least;
  const f64 high = both_infinite | (most == 0) ? 1 : most;
  // Past pi / 8, it is measured from the diagonal.
  const bool is_far = low > 0.41421356 * high;
  const f64 t = (is_far ? low - high : low) / (is_far ? low + high : high);
  const f64 series = polynomial(t * t, 1.0, -1.0 / 3, 1.0 / 5, -1.0 / 7, 1.0 / 9, -1.0 / 11, 1.0 / 13, -1.0 / 15, 1.0 / 17, -1.0 / 19);
  const f64 small = multiply_add(t, series, is_far ? kPi / 4 : 0);
  const f64 acute = is_steep ? kPi / 2 - small : small;
  return copysign_of(bits_of(x) < 0 ? kPi - acute : acute, y);
}

INLINE f64 other_leg(f64 x) { return sqrt_of((1 - x) * (1 + x)); }

INLINE f32 atan2_f32(f32 y, f32 x) { return (f32)angle_of(y, x); }
INLINE f32 atan_f32(f32 x) { return (f32)angle_of(x, 1); }
INLINE f32 asin_f32(f32 x) { return (f32)angle_of(x, other_leg(x)); }
INLINE f32 acos_f32(f32 x) { return (f32)angle_of(other_leg(x), x); }
