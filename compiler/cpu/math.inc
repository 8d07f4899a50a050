// Branch-free f32 functions that vectorise, each within 3 units in the last
// place. The coefficients are minimax fits on the stated ranges.

template <class T, class... Rest>
INLINE T polynomial(T x, T first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return first;
  } else {
    return multiply_add(polynomial(x, rest...), x, first);
  }
}

// Adding this leaves the nearest integer in the low bits.
constexpr f32 kRounder = 0x1.8p23F;

// For |r| up to ln(2) / 2.
INLINE f32 expm1_near_zero(f32 r) {
  return multiply_add(r * r,
                      polynomial(r, 0.5F, 0.166665435F, 0.0416662842F,
                                 0.00836656988F, 0.00139464217F),
                      r);
}

// Gives exp(x) / 2^n, and n.
INLINE f32 exp_fraction(f32 x, i32& n) {
  const f32 rounded = multiply_add(x, 1.44269504F, kRounder);
  const f32 whole = rounded - kRounder;
  n = (i32)((u32)bits_of(rounded) - (u32)bits_of(kRounder));
  // ln(2) in two parts, the first short enough for an exact product.
  const f32 r = multiply_add(whole, -0x1.7F7D1CP-20F,
                             multiply_add(whole, -0x1.62E4P-1F, x));
  return 1 + expm1_near_zero(r);
}

INLINE f32 power_of_two(i32 n) { return f32_from_bits(((u32)n + 127) << 23); }

// For x in -87..88, where the result is a normal number.
INLINE f32 exp_normal(f32 x) {
  i32 n = 0;
  const f32 fraction = exp_fraction(x, n);
  return fraction * power_of_two(n);
}

INLINE f32 exp_f32(f32 x) {
  // Multiplying down to zero would take the processor's slow path.
  const bool vanishes = x < -104;
  i32 n = 0;
  const f32 fraction = exp_fraction(vanishes ? 0 : (x > 89 ? 89 : x), n);
  const f32 result = fraction * power_of_two(n >> 1) * power_of_two(n - (n >> 1));
  return vanishes ? 0 : result;
}

INLINE f32 expm1_f32(f32 x) {
  // exp(x) - 1 = e * (e + 2), with e at half of x, does not cancel.
  const f32 half = expm1_near_zero(x * 0.5F);
  const f32 near = abs_of(x) < 0x1p-25F ? x : half * (half + 2);
  return abs_of(x) < 0.69F ? near : exp_f32(x) - 1;
}

// Gives f and n, where x = 2^n * (1 + f) and 1 + f is between the square roots of 1/2 and 2.
INLINE f32 log_fraction(f32 x, i32& n) {
  const bool is_tiny = x < 0x1p-126F;
  const u32 shifted = (u32)bits_of(is_tiny ? x * 0x1p23F : x) - 0x3F3504F3;
  n = ((i32)shifted >> 23) - (is_tiny ? 23 : 0);
  return f32_from_bits((shifted & 0x7FFFFF) + 0x3F3504F3) - 1;
}

INLINE f32 log_f32(f32 x) {
  i32 exponent = 0;
  const f32 f = log_fraction(x, exponent);
  const f32 n = (f32)exponent;
  const f32 s = f / (2 + f);
  const f32 z = s * s;
  const f32 tail = z * polynomial(z, 0.666667759F, 0.399775267F, 0.298721582F);
  const f32 result = multiply_add(
      n, 0x1.62E4P-1F, f + multiply_add(s, tail - f, n * 0x1.7F7D1CP-20F));
  const f32 infinity = __builtin_inff();
  const f32 special = x == 0 ? -infinity : (x < 0 ? __builtin_nanf("") : x);
  return (x > 0) & (x < infinity) ? result : special;
}

INLINE f32 log1p_f32(f32 x) {
  const f32 u = 1 + x;
  // Adds back, to first order, what rounding 1 + x lost.
  const f32 lost = (u > 0) & (u < 0x1p24F) ? (x - (u - 1)) / u : 0;
  return u == 1 ? x : log_f32(u) + lost;
}

INLINE f32 sigmoid_f32(f32 x) {
  // Beyond these, 1 + exp(-x) is 1 or has overflowed.
  const f32 above = x < -89 ? -89 : x;
  const f32 within = above > 20 ? 20 : above;
  // The low bits hold the exponent field of 2^(n - 1), as 2^n itself may overflow.
  const f32 rounded = multiply_add(within, -1.44269504F, kRounder + 126);
  const f32 whole = rounded - (kRounder + 126);
  const f32 r = multiply_add(whole, 0x1.7F7D1CP-20F, multiply_add(whole, 0x1.62E4P-1F, within));
  const f32 twice = polynomial(r, 2.0F, -2.0F, 1.0F, -0.33333087F, 0.0833325684F, -0.0167331398F, 0.00278928434F);
  return 1 / multiply_add(twice, f32_from_bits((u32)bits_of(rounded) << 23), 1.0F);
}

INLINE f32 tanh_f32(f32 x) {
  const f32 a = abs_of(x);
  const f32 s = a * a;
  const f32 near = multiply_add(
      a * s,
      polynomial(s, -0.333332837F, 0.133314908F, -0.0537434965F, 0.0206505787F,
                 -0.00571703678F),
      a);
  const f32 far = 1 - 2 / (exp_normal(2 * (a > 10 ? 10 : a)) + 1);
  return copysign_of(a < 0.625F ? near : far, x);
}

INLINE f32 erf_f32(f32 x) {
  const f32 a = abs_of(x) > 4 ? 4 : abs_of(x);
  const f32 near = multiply_add(
      a,
      polynomial(a * a, 0.128379151F, -0.376125067F, 0.112819552F,
                 -0.0267712828F, 0.00499960128F, -0.000602180604F),
      a);
  // The fourth root of 1 - erf(a), which is far smoother.
  const f32 root = polynomial(a - 0.92F, 0.663009763F, -0.415192872F, -0.00800311938F, 0.0517028049F, -0.00151891413F,
                              -0.00601779483F, 0.00125654438F, 5.14933345e-05F, -2.62697631e-05F);
  const f32 square = root * root;
  const f32 far = multiply_add(-square, square, 1.0F);
  return copysign_of(a < 0.92F ? near : far, x);
}

INLINE f32 one_plus_erf_f32(f32 x) {
  const f32 root = polynomial(abs_of(x) > 4 ? 4 : abs_of(x), 1.0F, -0.28209412F, -0.119379215F, 0.015545835F, 0.018372672F,
      -0.00080366887F, -0.0023425042F, 0.00043173632F, 6.076856e-05F, -2.3813549e-05F, 1.8650321e-06F);
  const f32 square = root * root;
  return 1 + copysign_of(multiply_add(-square, square, 1.0F), x);
}
