// The Fourier transform of each row, in `Real`. A row's result depends on no
// other row. library_arguments.cc describes Fft.

using Number = Complex<Real>;

// Calls body(i, vector of zeros) for whole vectors, then for single numbers.
template <class Body>
INLINE void for_vectors(i64 begin, i64 end, const Body& body) {
  for (; begin + kPack<Real> <= end; begin += kPack<Real>) body(begin, Pack<Real>{});
#pragma nounroll
  for (; begin < end; ++begin) body(begin, Number{});
}

static __attribute__((noinline)) void multiply(const Number* source, const Number* factors,
                                               i64 count, Real sign, Number* target) {
  for_vectors(0, count, [&]<class V>(i64 i, V) METHOD {
    store(target + i, Direction<V>(sign).Times(load<V>(source + i), load<V>(factors + i)));
  });
}

template <class V>
INLINE V reversed(V v) {
  constexpr int kLast = __builtin_vectorelements(V) - 2;
  V result;
#pragma unroll
  for (int i = 0; i <= kLast; i += 2) {
    result[i] = v[kLast - i];
    result[i + 1] = v[kLast - i + 1];
  }
  return result;
}

// Between the spectrum of a real signal and that of its halved form, in either
// direction. It leaves out the real frequencies.
static __attribute__((noinline)) void join_halves(const Number* source, const Number* roots,
                                                  i64 period, Real sign, Number* target) {
  const Real scale = sign < 0 ? 0.5 : 1;
  for_vectors(1, period / 2 + 1, [&]<class V>(i64 k, V) METHOD {
    const Direction<V> d(sign);
    const i64 mirror = period - k - (sizeof(V) / sizeof(Number) - 1);
    const V a = load<V>(source + k) * scale;
    const V b = reversed(load<V>(source + mirror)) * repeated<V>(scale, -scale);
    const V odd = d.Times(a - b, load<V>(roots + k));
    store(target + k, d.PlusTurned(a + b, odd));
    store(target + mirror, reversed(d.MinusTurned(a + b, odd) * repeated<V, Real>(1, -1)));
  });
}

struct RowTransform {
  // As `transform`, at any period. It reads only the `given` numbers if it
  // convolves, and gives at least the `wanted` ones.
  METHOD Number* Run(const Number* source, Number* target = nullptr) const {
    if (!plan.is_convolved) return transform(plan.factors, tables, sign, source, halves, target);
    const i64 padded = plan.factors.length;
    multiply(source, tables + plan.chirp, plan.given, sign, halves[1]);
    __builtin_memset(halves[1] + plan.given, 0, (padded - plan.given) * sizeof(Number));
    source = transform(plan.factors, tables, sign, halves[1], halves);
    multiply(source, tables + plan.response, padded, sign, halves[1]);
    Number* sums = transform(plan.factors, tables, -sign, halves[1], halves);
    if (target == nullptr) target = sums;
    multiply(sums, tables + plan.chirp, plan.wanted, sign, target);
    return target;
  }

  // The real frequencies get an imaginary part of +0, whose sign `angle` shows.
  METHOD void FromReal(const Real* signal, Number* spectrum) const {
    if (plan.is_halved) {
      const Number* halved = Run((const Number*)signal);
      join_halves(halved, tables + plan.joining_roots, plan.period, sign, spectrum);
      spectrum[0] = Number{halved[0].x + halved[0].y, 0};
      spectrum[plan.period] = Number{halved[0].x - halved[0].y, 0};
      return;
    }
    Real* widened = (Real*)halves[1];
    VECTORIZE
    for (i64 i = 0; i < plan.period; ++i) {
      widened[2 * i] = signal[i];
      widened[2 * i + 1] = 0;
    }
    __builtin_memcpy(spectrum, Run(halves[1]), plan.wanted * sizeof(Number));
    spectrum[0].y = 0;
  }

  METHOD void ToReal(const Number* spectrum, Real* signal) const {
    if (plan.is_halved) {
      const Real first = spectrum[0].x, last = spectrum[plan.period].x;
      halves[1][0] = Number{first + last, first - last};
      join_halves(spectrum, tables + plan.joining_roots, plan.period, sign, halves[1]);
      Run(halves[1], (Number*)signal);
      return;
    }
    // Each frequency stands for its conjugate too.
    halves[1][0] = Number{spectrum[0].x, 0};
    for_vectors(1, plan.given, [&]<class V>(i64 k, V) METHOD {
      store(halves[1] + k, load<V>(spectrum + k) * 2);
    });
    __builtin_memset(halves[1] + plan.given, 0, (plan.period - plan.given) * sizeof(Number));
    const Real* sums = (const Real*)Run(halves[1]);
    VECTORIZE
    for (i64 i = 0; i < plan.period; ++i) signal[i] = sums[2 * i];
  }

  const Plan& plan;
  const Number* tables;
  Real sign;
  Number* const halves[2];
};

KERNEL ingot_kernel(const i64* args, const Context* context) {
  const Fft& p = *(const Fft*)args;
  if (p.length == 0) return;
  const Plan plan(p.length, p.is_real, p.is_inverse);
  const i64 reals = !p.is_real ? 2 * p.length : p.is_inverse ? p.length : p.length / 2 * 2 + 2;
  const i64 work = plan.factors.length * (plan.is_convolved ? 64 : 32);
  for_ranges(context, p.rows, work, [&](i64 begin, i64 end, i64 thread) __attribute__((noinline)) {
    // Fewer rows than threads have scratch only for each row.
    Number* scratch =
        (Number*)p.scratch + (p.rows < context->threads ? begin : thread) * p.scratch_stride;
    const RowTransform row = {plan, (const Number*)p.tables, p.is_inverse ? (Real)1 : (Real)-1,
                              {scratch, scratch + (plan.factors.length + 15) / 8 * 8}};
    for (i64 i = begin; i < end; ++i) {
      const char* source = p.source + i * p.source_row;
      Real* target = (Real*)p.target + i * reals;
      if (!p.is_real) {
        row.Run((const Number*)source, (Number*)target);
      } else if (p.is_inverse) {
        row.ToReal((const Number*)source, target);
      } else {
        row.FromReal((const Real*)source, (Number*)target);
      }
    }
  });
}
