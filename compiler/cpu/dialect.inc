// What CPU kernels need beyond the shared prelude.

#define INLINE static inline __attribute__((always_inline))
#define METHOD __attribute__((always_inline))
#define KERNEL extern "C" void
// Also lets a sum be split across lanes. Nothing else is reordered.
#define VECTORIZE _Pragma("clang loop vectorize(assume_safety)")
// For a count that may end part way through a vector.
#ifdef __AVX512F__
#define VECTORIZE_RAGGED _Pragma("clang loop vectorize(assume_safety) vectorize_predicate(enable)")
#else
#define VECTORIZE_RAGGED VECTORIZE
#endif
// A short loop would otherwise be unrolled first, and stay scalar.
#define VECTORIZE_SHORT VECTORIZE_RAGGED _Pragma("clang loop unroll(disable)")
#define VECTORIZE_WHOLE _Pragma("clang loop vectorize(assume_safety) vectorize_width(16) interleave_count(1) unroll(disable)")
// Splits a sum of f32 at least that many ways, which limits its rounding error.
#ifdef __AVX512F__
#define VECTORIZE_32_LANES _Pragma("clang loop vectorize(assume_safety) vectorize_width(16) interleave_count(4)")
#else
#define VECTORIZE_32_LANES _Pragma("clang loop vectorize(assume_safety) vectorize_width(8) interleave_count(4)")
#endif
#define ROLLED _Pragma("clang loop unroll(disable) vectorize(disable)")
#define UNARY(name, number) context->unary[number]
#define BINARY(name, number) context->binary[number]

// Mirrors ingot::format::KernelContext.
struct Context {
  void (*parallel)(const Context* context,
                   void (*task)(const void* closure, i64 task, i64 thread),
                   const void* closure, i64 count);
  i64 threads;
  f64 (*const* unary)(f64);
  f64 (*const* binary)(f64, f64);
};

// The part of a matrix product that an epilogue finishes.
struct Tile {
  static constexpr i64 kColumns = 64;
  void* values;
  i64 row;
  i64 row_end;
  i64 column;
  i64 column_end;
  // `column_end`, in a form that tells the compiler that no vector is cut short.
  METHOD i64 EndOfVectors() const { return column + ((column_end - column) & 0x70); }
  template <class T>
  METHOD T& At(i64 i, i64 j) const {
    return ((T*)values)[(i - row) * kColumns + (j - column)];
  }
};

// Calls body(begin, end, thread) over 0..count-1, on several threads if that pays.
// `work` is roughly the scalar operations in one iteration.
template <class Body>
INLINE void for_ranges(const Context* context, i64 count, i64 work,
                       const Body& body) {
  constexpr f32 kWorkPerTask = 32768;
  constexpr i64 kTasksPerThread = 8;
  // A call can be cancelled only between tasks.
  constexpr f32 kMostWorkPerTask = 2048 * kWorkPerTask;
  if (count <= 0) return;
  i64 tasks = context->threads == 1 ? 1 : context->threads * kTasksPerThread;
  const f32 worthwhile = (f32)count * (f32)work / kWorkPerTask;
  if (worthwhile < (f32)tasks) tasks = (i64)worthwhile;
  const f32 fewest = worthwhile * (kWorkPerTask / kMostWorkPerTask);
  if (fewest > (f32)tasks) tasks = fewest < (f32)count ? (i64)fewest : count;
  if (count < tasks) tasks = count;
  if (tasks <= 1) return body(0, count, 0);
  if (tasks > context->threads) tasks -= tasks % context->threads;
  const struct Split {
    const Body& body;
    i64 share;
    i64 extra;
  } split = {body, count / tasks, count % tasks};
  context->parallel(
      context,
      [](const void* closure, i64 task, i64 thread) {
        const Split& s = *(const Split*)closure;
        const i64 begin = task * s.share + (task < s.extra ? task : s.extra);
        s.body(begin, begin + s.share + (task < s.extra), thread);
      },
      &split, tasks);
}

INLINE i32 bits_of(f32 x) { return __builtin_bit_cast(i32, x); }
INLINE i64 bits_of(f64 x) { return __builtin_bit_cast(i64, x); }
INLINE f32 f32_from_bits(u32 x) { return __builtin_bit_cast(f32, x); }
INLINE f32 float_from_bits(i32 x) { return __builtin_bit_cast(f32, x); }
INLINE f64 float_from_bits(i64 x) { return __builtin_bit_cast(f64, x); }

#if defined(__aarch64__) || defined(__F16C__)
#define CONVERTS_F16
INLINE f32 from_f16(f16 x) { return (f32)__builtin_bit_cast(_Float16, x); }
INLINE f16 to_f16(f32 x) { return __builtin_bit_cast(f16, (_Float16)x); }
#endif

#define BUILTIN(name, builtin)                                       \
  INLINE f32 name(f32 x) { return __builtin_elementwise_##builtin(x); } \
  INLINE f64 name(f64 x) { return __builtin_elementwise_##builtin(x); }
BUILTIN(abs_of, abs)
BUILTIN(sqrt_of, sqrt)
BUILTIN(floor_of, floor)
BUILTIN(ceil_of, ceil)
BUILTIN(trunc_of, trunc)
BUILTIN(round_of, roundeven)

template <class T>
INLINE T copysign_of(T magnitude, T sign) {
  return __builtin_elementwise_copysign(magnitude, sign);
}

template <class T>
INLINE T multiply_add(T a, T b, T c) {
#if defined(__FMA__) || defined(__aarch64__)
  return __builtin_elementwise_fma(a, b, c);
#else
  return a * b + c;
#endif
}

// Unlike multiply_add, it lets a sum vectorise.
template <class T>
INLINE T add_square(T total, T x) {
#pragma clang fp contract(on)
  return total + x * x;
}
