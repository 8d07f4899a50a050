// Attention for one or two queries, as in decoding, where the lanes run along a
// head's width. The heads of a group take turns at a block of keys while it is
// in the cache. Tasks split the keys by their count alone, whatever the threads.

constexpr i64 kBlockKeys = 2 * kLanes;
constexpr i64 kMostHeadsAtOnce = 8;

// What some keys give one head: their values, each times exp(score - largest).
struct Mixture {
  Vector sums[kMaxWidth / kLanes];
  f32 largest;
  f32 total;
};

using Quad = f32 __attribute__((ext_vector_type(4), aligned(4)));

// Of four keys. Those past `last` repeat it.
INLINE Quad score_four(const Attention& p, const f32* q, const Cached* k, i64 last) {
  Vector sums[4] = {};
#pragma nounroll
  for (i64 d = 0; d < p.key_width; d += kLanes) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      sums[i] = multiply_add(*(const Vector*)(q + d), widen(k + index_min(i, last) * p.k.position + d), sums[i]);
    }
  }
  const auto folded = [&](int i) -> Quad {
    const auto eight = sums[i].lo + sums[i].hi;
    return eight.lo + eight.hi;
  };
  const auto pairs = [](Quad a, Quad b) -> Quad {
    return __builtin_shufflevector(a, b, 0, 2, 4, 6) + __builtin_shufflevector(a, b, 1, 3, 5, 7);
  };
  return pairs(pairs(folded(0), folded(1)), pairs(folded(2), folded(3)));
}

INLINE void add_block(const Attention& p, const f32* q, const Cached* k, const Cached* v, const f32* bias,
                      i64 left, i64 head, i64 heads, Mixture& mixture) {
  const i64 keys = index_min(kBlockKeys, left);
  const bool replaces = p.bias_replaces;
  // The last Vector rescales what earlier keys contributed.
  Vector weights[kBlockKeys / kLanes + 1];
  f32* const weight = (f32*)weights;
  // The heads share out the fetching of the next block. Past the end, pages may not be mapped, which is slow.
  i64 fetched = head;
#pragma nounroll
  for (i64 s = 0; s < keys; s += 4) {
    for (; fetched < index_min(s + 4, left - kBlockKeys); fetched += heads) {
      fetch(k + (kBlockKeys + fetched) * p.k.position, p.key_width);
      fetch(v + (kBlockKeys + fetched) * p.v.position, p.value_width);
    }
    *(Quad*)(weight + s) = score_four(p, q, k + s * p.k.position, keys - 1 - s) * f32_from_bits(p.scale_bits);
  }
#pragma clang loop unroll(disable) interleave(disable)
  for (i64 s = 0; bias != nullptr && s < keys; ++s) weight[s] = replaces & (bias[s] != 0) ? bias[s] : weight[s] + bias[s];
#pragma clang loop vectorize(disable) unroll(disable)
  for (i64 s = keys; s < kBlockKeys; ++s) weight[s] = -INFINITE;

  const auto larger = [](auto a, auto b) { return b > a ? b : a; };
  const Vector tops = larger(larger(Vector(mixture.largest), weights[0]), weights[1]);
  const auto eight = larger(tops.lo, tops.hi);
  const auto four = larger(eight.lo, eight.hi);
  const f32 largest = larger(larger(four.x, four.y), larger(four.z, four.w));
  const bool rescales = largest != mixture.largest;
  weights[2] = mixture.largest;
#pragma nounroll
  for (int j = 0; j < 2 + rescales; ++j) {
    weights[j] -= largest == -INFINITE ? 0 : largest;
    exponentiate(weights[j]);
  }
  const f32 rescale = rescales ? weights[2].x : 1;
  const Vector both = weights[0] + weights[1];
  const auto total = both.lo.lo + both.lo.hi + (both.hi.lo + both.hi.hi);
  mixture.total = mixture.total * rescale + (total.x + total.y + (total.z + total.w));
  mixture.largest = largest;

#pragma nounroll
  for (i64 e = 0; e < p.value_width; e += kLanes) {
    Vector sums[4] = {};
    const Cached* row = v + e;
    i64 s = 0;
#pragma nounroll
    for (; s + 4 <= keys; s += 4, row += 4 * p.v.position) {
#pragma unroll
      for (int i = 0; i < 4; ++i) sums[i] = multiply_add<Vector>(weight[s + i], widen(row + i * p.v.position), sums[i]);
    }
#pragma nounroll
    for (; s < keys; ++s, row += p.v.position) sums[0] = multiply_add<Vector>(weight[s], widen(row), sums[0]);
    Vector& sum = mixture.sums[e / kLanes];
    sum = sum * rescale + (sums[0] + sums[1] + (sums[2] + sums[3]));
  }
}

// Leaves a Mixture for each of `heads` heads that share their keys, `apart` from one another.
static __attribute__((noinline)) void mix(const Attention& p, i64 batch, i64 query, i64 first_head, i64 heads,
                                          i64 split, i64 splits, Mixture* mixtures, i64 apart) {
  const i64 visible = end_of(p, batch, query);
  const i64 share = ceil_div(ceil_div(visible, splits), kBlockKeys) * kBlockKeys;
  const i64 end = index_min(visible, split * share + share);
  const Cached* keys = head_of<Cached>(p.k, batch, first_head / p.group);
  const Cached* values = head_of<Cached>(p.v, batch, first_head / p.group);
  for (i64 h = 0; h < heads; ++h) {
    Mixture& mixture = mixtures[h * apart];
    mixture.largest = -INFINITE;
    mixture.total = 0;
#pragma nounroll
    for (i64 e = 0; e < p.value_width; e += kLanes) mixture.sums[e / kLanes] = 0;
  }
  for (i64 key = split * share; key < end; key += kBlockKeys) {
    for (i64 h = 0; h < heads; ++h) {
      const f32* bias =
          p.bias.data == nullptr ? nullptr : head_of(p.bias, batch, first_head + h) + query * p.bias.position + key;
      add_block(p, head_of(p.q, batch, first_head + h) + query * p.q.position, keys + key * p.k.position,
                values + key * p.v.position, bias, end - key, h, heads, mixtures[h * apart]);
    }
  }
}

static __attribute__((noinline)) void merge(const Attention& p, const Mixture* parts, i64 count, f32* out) {
  f32 largest = -INFINITE;
  Vector factors = -INFINITE;
#pragma clang loop vectorize(disable) unroll(disable)
  for (i64 i = 0; i < count; ++i) {
    ((f32*)&factors)[i] = parts[i].largest;
    largest = parts[i].largest > largest ? parts[i].largest : largest;
  }
  factors -= largest == -INFINITE ? 0 : largest;
  exponentiate(factors);
  const f32* factor = (const f32*)&factors;
  f32 total = 0;
#pragma clang loop vectorize(disable) unroll(disable)
  for (i64 i = 0; i < count; ++i) total += parts[i].total * factor[i];
#pragma nounroll
  for (i64 e = 0; e < p.value_width; e += kLanes) {
    Vector sum = 0;
#pragma nounroll
    for (i64 i = 0; i < count; ++i) sum += parts[i].sums[e / kLanes] * factor[i];
    *(Vector*)(out + e) = sum / (total == 0 ? empty_total(p) : total);
  }
}

INLINE void attend_one_by_one(const Attention& p, const Context* context, i64 keys) {
  constexpr i64 kKeysOfASplit = 96;
  constexpr i64 kMostKept = 144;
  Mixture kept[kMostKept];
  const i64 rows = p.batches * p.queries * p.heads;
  const i64 splits = index_max(index_min(index_min(ceil_div(keys, kKeysOfASplit), kLanes), kMostKept / rows), 1);
  const i64 turns = ceil_div(p.group, kMostHeadsAtOnce);
  const i64 at_once = ceil_div(p.group, turns);
  const i64 work = 3 * at_once * ceil_div(keys, splits) * (p.key_width + p.value_width + kLanes);
  for_ranges(context, rows / p.group * turns * splits, work, [&](i64 begin, i64 end, i64) __attribute__((noinline)) {
    for (i64 i = begin; i < end; ++i) {
      const i64 split = i % splits, done = i / splits % turns * at_once;
      const i64 row = i / splits / turns * p.group + done, heads = index_min(at_once, p.group - done);
      Mixture own[kMostHeadsAtOnce];
      mix(p, row / p.heads / p.queries, row / p.heads % p.queries, row % p.heads, heads, split, splits,
          splits == 1 ? own : kept + row * splits + split, splits);
      for (i64 h = 0; splits == 1 && h < heads; ++h) merge(p, own + h, 1, p.out + (row + h) * p.value_width);
    }
  });
  for (i64 row = 0; splits > 1 && row < rows; ++row) merge(p, kept + row * splits, splits, p.out + row * p.value_width);
}
