// What both forms of attention share. library_arguments.cc describes Attention.

constexpr i64 kMaxWidth = 256;

using Integers = u32 __attribute__((ext_vector_type(16)));

// exp(x) for x up to 0. Terms too small to be normal cannot change the sum.
INLINE void exponentiate(Vector& x) {
  const auto vanishes = x < -87;
  const Vector clamped = vanishes ? 0 : x;
  const Vector rounded = multiply_add<Vector>(clamped, 1.44269504F, kRounder);
  const Vector r = multiply_add<Vector>(rounded - kRounder, -0.693147181F, clamped);
  constexpr f32 kSeries[] = {0.00836656988F, 0.0416662842F, 0.166665435F, 0.5F, 1, 1};
  Vector sum = 0.00139464217F;
#pragma unroll
  for (const f32 coefficient : kSeries) sum = multiply_add<Vector>(sum, r, coefficient);
  const Integers scale = (__builtin_bit_cast(Integers, rounded) + 127) << 23;
  x = vanishes ? 0 : sum * __builtin_bit_cast(Vector, scale);
}

// An element of the keys and values.
struct Cached {
  char bytes[Format::kGroupBytes / kLanes];
};

INLINE Vector widen(const Cached* lanes) { return Format::Widen(lanes->bytes, 0); }

// The hardware fetches too late, and stops at each page.
INLINE void fetch(const Cached* row, i64 width) {
#pragma nounroll
  for (i64 byte = 0; byte < width * (i64)sizeof(Cached); byte += 64) __builtin_prefetch(row->bytes + byte);
}

template <class T = f32>
INLINE const T* head_of(const Operand& operand, i64 batch, i64 head) {
  return (const T*)operand.data + batch * operand.batch + head * operand.head;
}

// What a query's values are divided by if none of them has any weight.
INLINE f32 empty_total(const Attention& p) { return p.is_softmax && p.keys > 0 ? 0 : 1; }

// How many keys a query sees, at most.
INLINE i64 end_of(const Attention& p, i64 batch, i64 query) {
  const i64 end = p.causal ? index_min(p.keys, query + 1) : p.keys;
  if (p.ends.data == nullptr) return end;
  return index_max(index_min(head_of<i64>(p.ends, batch, 0)[query * p.ends.position], end), 0);
}
