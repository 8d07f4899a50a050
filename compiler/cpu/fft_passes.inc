// The complex Fourier transform of one row whose length has only small factors,
// by Stockham's method: each pass takes one factor, and none reorders.

constexpr i64 kLargestRadix = 61;

// `kCount` complex numbers, each real part before its imaginary part.
template <class T, int kCount>
struct Packed {
  // Only a typedef can lower the alignment.
  typedef T Type __attribute__((ext_vector_type(2 * kCount), aligned(4)));
};
template <class T>
using Complex = typename Packed<T, 1>::Type;
// Wider vectors would leave short rows and first passes with idle lanes.
template <class T>
constexpr int kPack = 16 / sizeof(T);
template <class T>
using Pack = typename Packed<T, kPack<T>>::Type;

template <class V>
INLINE V load(const void* from) {
  V v;
  __builtin_memcpy(&v, from, sizeof(V));
  return v;
}
template <class V>
INLINE void store(void* to, V v) { __builtin_memcpy(to, &v, sizeof(V)); }

// In each complex number of `v`, its parts `kFirst` and `kSecond`.
template <int kFirst, int kSecond, class V>
INLINE V parts(V v) {
  V chosen;
#pragma unroll
  for (int i = 0; i < __builtin_vectorelements(V); i += 2) {
    chosen[i] = v[i + kFirst];
    chosen[i + 1] = v[i + kSecond];
  }
  return chosen;
}
template <class V>
INLINE V swapped(V v) { return parts<1, 0>(v); }

template <class V, class T>
INLINE V repeated(T real, T imaginary) {
  V v;
#pragma unroll
  for (int i = 0; i < __builtin_vectorelements(V); ++i) v[i] = i % 2 ? imaginary : real;
  return v;
}

// Tables hold the roots of the inverse transform. The forward one conjugates them.
template <class V>
struct Direction {
  template <class T>
  METHOD explicit Direction(T sign) : flip(repeated<V>(-sign, sign)) {}

  // `a` plus and minus `b` turned by a quarter.
  METHOD V PlusTurned(V a, V b) const { return multiply_add(swapped(b), flip, a); }
  METHOD V MinusTurned(V a, V b) const { return multiply_add(swapped(b), -flip, a); }
  METHOD V Times(V x, V cosine, V sine) const {
    return multiply_add(x, cosine, swapped(x) * (sine * flip));
  }
  METHOD V Times(V x, V roots) const { return Times(x, parts<0, 0>(roots), parts<1, 1>(roots)); }

  V flip;
};

// Turns `done` interleaved signals into `radix` times as many shorter ones.
template <class T>
struct Pass {
  const Complex<T>* source;
  Complex<T>* target;
  // All those of the row's length, then the first pass's again, in its order.
  const Complex<T>* roots;
  i64 radix;
  i64 span;  // The row's length, divided by the radix.
  i64 done;
  T sign;
};

// Calls put(k, frequency k) for the signal that get(j) gives.
template <int kRadix, class T, class Get, class Put>
INLINE void even_butterfly(Direction<Pack<T>> d, const Get& get, const Put& put) {
  using V = Pack<T>;
  const auto four = [&](V a, V b, V c, V e, V* y) METHOD {
    y[0] = (a + c) + (b + e);
    y[1] = d.PlusTurned(a - c, b - e);
    y[2] = (a + c) - (b + e);
    y[3] = d.MinusTurned(a - c, b - e);
  };
  V even[4], odd[4];
  if constexpr (kRadix == 2) {
    const V a = get(0), b = get(1);
    put(0, a + b);
    put(1, a - b);
  } else if constexpr (kRadix == 4) {
    four(get(0), get(1), get(2), get(3), even);
#pragma unroll
    for (int k = 0; k < 4; ++k) put(k, even[k]);
  } else {
    four(get(0), get(2), get(4), get(6), even);
    four(get(1), get(3), get(5), get(7), odd);
    const V root = (T)0.70710678118654752440;
    const V first = d.PlusTurned(odd[1], odd[1]), third = d.MinusTurned(odd[3], odd[3]);
    put(0, even[0] + odd[0]);
    put(4, even[0] - odd[0]);
    put(1, multiply_add(first, root, even[1]));
    put(5, multiply_add(first, -root, even[1]));
    put(2, d.PlusTurned(even[2], odd[2]));
    put(6, d.MinusTurned(even[2], odd[2]));
    put(3, multiply_add(third, -root, even[3]));
    put(7, multiply_add(third, root, even[3]));
  }
}

// Times `j` and `radix - j` share their products, and so do those frequencies.
template <class T, class Get, class Put>
INLINE void odd_butterfly(Direction<Pack<T>> d, i64 radix, const Complex<T>* roots,
                          const Get& get, const Put& put) {
  using V = Pack<T>;
  V sums[kLargestRadix / 2 + 1], differences[kLargestRadix / 2 + 1];
  const V first = get(0);
  V total = first;
  for (i64 j = 1; j <= radix / 2; ++j) {
    const V a = get(j), b = get(radix - j);
    sums[j] = a + b;
    differences[j] = a - b;
    total += sums[j];
  }
  put(0, total);
  for (i64 k = 1; k <= radix / 2; ++k) {
    V even = multiply_add(sums[1], (V)roots[k].x, first);
    V odd = differences[1] * roots[k].y;
    for (i64 j = 2, step = k; j <= radix / 2; ++j) {
      step += step + k < radix ? k : k - radix;
      even = multiply_add(sums[j], (V)roots[step].x, even);
      odd = multiply_add(differences[j], (V)roots[step].y, odd);
    }
    put(k, d.PlusTurned(even, odd));
    put(radix - k, d.MinusTurned(even, odd));
  }
}

// A `kRadix` of 0 stands for any odd one.
template <int kRadix, class T>
static __attribute__((noinline)) void run_pass(const Pass<T>& given) {
  using V = Pack<T>;
  constexpr int kCount = kPack<T>;
  const auto [source, target, roots, any_radix, span, done, sign] = given;
  const i64 radix = kRadix == 0 ? any_radix : kRadix;
  const Direction<V> d(sign);
  constexpr bool kIsOdd = kRadix == 0 || kRadix % 2 == 1;
  Complex<T> own_roots[kRadix == 0 ? kLargestRadix : kRadix];
  for (i64 k = 0; kIsOdd && k < radix; ++k) own_roots[k] = roots[k * span];
  const auto butterfly = [&](i64 i, const auto& put) METHOD {
    const auto get = [&](i64 j) METHOD { return load<V>(source + i + j * span); };
    if constexpr (kIsOdd) {
      odd_butterfly<T>(d, radix, own_roots, get, put);
    } else {
      even_butterfly<kRadix, T>(d, get, put);
    }
  };

  // Each lane has a signal of its own. A last vector overlaps the one before.
  if (done >= kCount) {
    for (i64 i = 0; i < done; i += kCount) {
      const i64 signal = index_min(i, done - kCount);
      butterfly(signal, [&](i64 k, V y) METHOD { store(target + signal + k * done, y); });
    }
    for (i64 time = done; time < span; time += done) {
      for (i64 i = 0; i < done; i += kCount) {
        const i64 signal = index_min(i, done - kCount);
        butterfly(time + signal, [&](i64 k, V y) METHOD {
          const T* root = (const T*)(roots + k * time);
          store(target + time * radix + signal + k * done,
                k == 0 ? y : d.Times(y, (V)root[0], (V)root[1]));
        });
      }
    }
    return;
  }
  // There is one signal yet, so the lanes have different times. Only a length
  // of 6 comes here again, for a last pass.
  const i64 spread = done == 1 ? radix : 1;
  const Complex<T>* first_roots = roots + radix * span;
  for (i64 i = 0; i < span; i += kCount) {
    const i64 time = index_max(index_min(i, span - kCount), 0);
    butterfly(time, [&](i64 k, V y) METHOD {
      if (k != 0 && done == 1) y = d.Times(y, load<V>(first_roots + (k - 1) * span + time));
      // Backwards, so that the last true lane overwrites any that follow it.
#pragma unroll
      for (int lane = kCount - 1; lane >= 0; --lane) {
        target[(time + index_min(lane, span - 1)) * spread + k * done] =
            Complex<T>{y[2 * lane], y[2 * lane + 1]};
      }
    });
  }
}

struct Factors {
  // False if `n` has a prime factor above the largest radix.
  __attribute__((noinline)) bool Find(i64 n) {
    length = n;
    count = 0;
    int twos = __builtin_ctzll(n);
    n >>= twos;
    for (; twos >= 3 && twos != 4; twos -= 3) radices[count++] = 8;
    for (; twos >= 2; twos -= 2) radices[count++] = 4;
    // The first pass must give enough signals to fill a vector, so threes come last.
    int threes = 0;
    for (; n % 3 == 0; n /= 3) ++threes;
    for (i64 radix = 5; radix <= kLargestRadix && n > 1; radix += 2) {
      for (; n % radix == 0; n /= radix) radices[count++] = radix;
    }
    if (count == 0 && threes >= 2) {
      radices[count++] = 9;
      threes -= 2;
    }
    for (; threes > 0; --threes) radices[count++] = 3;
    if (twos == 1 || length == 1) radices[count++] = 1 + twos;
    return n == 1;
  }

  i64 length;
  int count;
  u8 radices[48];
};

// Returns where the result is: in `target` unless that is null, else in one of
// `halves`. Those have a vector to spare, and the second may be the source.
template <class T>
static __attribute__((noinline)) Complex<T>* transform(
    const Factors& factors, const Complex<T>* roots, T sign, const Complex<T>* source,
    Complex<T>* const (&halves)[2], Complex<T>* target = nullptr) {
  // A vector would read beyond so short a row.
  if (factors.length < kPack<T> * factors.radices[0]) {
    for (i64 i = 0; i < factors.length; ++i) halves[1][i] = source[i];
    source = halves[1];
  }
  Pass<T> pass = {.source = source, .roots = roots, .done = 1, .sign = sign};
  for (int i = 0; i < factors.count; ++i) {
    pass.radix = factors.radices[i];
    pass.span = factors.length / pass.radix;
    pass.target = target != nullptr && i + 1 == factors.count ? target : halves[i % 2];
    switch (pass.radix) {
      case 2: run_pass<2>(pass); break;
      case 3: run_pass<3>(pass); break;
      case 4: run_pass<4>(pass); break;
      case 5: run_pass<5>(pass); break;
      case 8: run_pass<8>(pass); break;
      default: run_pass<0>(pass);
    }
    pass.source = pass.target;
    pass.done *= pass.radix;
  }
  return pass.target;
}
