// Fills the tables of fft_plan.inc, in f64 and then rounded once to `Real`.
// library_arguments.cc describes FftTables.

// The series of the cosine, or of the sine over its angle, within pi / 4.
template <int kPower>
INLINE f64 series(f64 square) {
  if constexpr (kPower > 17) {
    return 0;
  } else {
    constexpr f64 kCoefficient = [] {
      f64 factorial = 1;
      for (int i = 2; i <= kPower; ++i) factorial *= i;
      return (kPower / 2 % 2 ? -1 : 1) / factorial;
    }();
    return multiply_add(series<kPower + 2>(square), square, kCoefficient);
  }
}

// Writes exp(2 pi i * steps(j) / period) for each j below `count`. Whole quarter
// turns are taken off exactly, so zeros are exact and no error grows.
template <class T, class Steps>
INLINE void write_roots(Complex<T>* target, i64 count, i64 period, const Steps& steps) {
  const f64 whole = period;
  VECTORIZE
  for (i64 j = 0; j < count; ++j) {
    const f64 quarters = 4 * steps(j);
    const f64 turned = round_of(quarters * (1 / whole));
    const f64 angle = (quarters - turned * whole) / whole * 1.57079632679489661923;
    const f64 cosine = series<0>(angle * angle);
    const f64 sine = multiply_add(series<3>(angle * angle), angle * angle * angle, angle);
    const bool is_across = (turned == 1) | (turned == 3);
    const f64 x = is_across ? -sine : cosine, y = is_across ? cosine : sine;
    const f64 sign = (turned == 2) | (turned == 3) ? -1 : 1;
    ((T*)target)[2 * j] = x * sign;
    ((T*)target)[2 * j + 1] = y * sign;
  }
}

template <class T>
static __attribute__((noinline)) void write_circle(Complex<T>* target, i64 count, i64 period) {
  const i64 quarter = period % 4 == 0 ? period / 4 : 0;
  i64 j = index_min(count, (quarter != 0 ? quarter : period) / 2 + 1);
  // Unlike a cast, this vectorises without AVX-512.
  write_roots<T>(target, j, period,
                 [](i64 i) METHOD { return float_from_bits(i | bits_of(0x1p52)) - 0x1p52; });
  // The others are mirror images.
  for (; j < count && j <= quarter; ++j) target[j] = target[quarter - j].yx;
  for (; j < count && j <= 2 * quarter; ++j)
    target[j] = target[2 * quarter - j] * Complex<T>{-1, 1};
  for (; j < count; ++j) target[j] = target[period - j] * Complex<T>{1, -1};
}

// What Pass::roots holds: twice the length, at most.
template <class T>
INLINE void write_pass_roots(Complex<T>* roots, const Factors& factors) {
  write_circle<T>(roots, factors.length, factors.length);
  const i64 span = factors.length / factors.radices[0];
  Complex<T>* next = roots + factors.length;
  for (i64 k = 1; k < factors.radices[0]; ++k) {
    for (i64 time = 0; time < span; ++time) *next++ = roots[k * time];
  }
}

INLINE void round_all(const Complex<f64>* source, i64 count, Complex<Real>* target) {
  for (i64 i = 0; i < 2 * count; ++i) ((Real*)target)[i] = ((const f64*)source)[i];
}

KERNEL ingot_kernel(const i64* args, const Context*) {
  const FftTables& p = *(const FftTables*)args;
  if (p.length == 0) return;
  const Plan plan(p.length, p.is_real, p.is_inverse);
  const i64 period = plan.period, padded = plan.factors.length;
  auto* tables = (Complex<Real>*)p.target;
  if (plan.is_halved) write_circle<Real>(tables + plan.joining_roots, period / 2 + 1, p.length);
  if (!plan.is_convolved) return write_pass_roots<Real>(tables, plan.factors);

  auto* roots = (Complex<f64>*)p.scratch;
  Complex<f64>* const halves[2] = {roots + 2 * padded, roots + 3 * padded};
  write_pass_roots<f64>(roots, plan.factors);
  round_all(roots, 2 * padded, tables);

  f64* squares = (f64*)halves[1];
  for (i64 j = 0, square = 0; j < period; ++j) {
    squares[j] = square;
    square += 2 * j + 1;
    if (square >= 2 * period) square -= 2 * period;
  }
  Complex<f64>* chirp = halves[0];
  write_roots<f64>(chirp, period, 2 * period, [=](i64 j) METHOD { return squares[j]; });
  round_all(chirp, period, tables + plan.chirp);

  const Complex<f64> scale = {1.0 / padded, -1.0 / padded};
  for (i64 lag = 0; lag < padded; ++lag) {
    halves[1][lag] = lag < plan.wanted           ? chirp[lag] * scale
                     : padded - lag < plan.given ? chirp[padded - lag] * scale
                                                 : 0;
  }
  round_all(transform<f64>(plan.factors, roots, 1, halves[1], halves), padded,
            tables + plan.response);
}
