// Attention, without ever holding all of the scores. Queries lie across the
// lanes, so softmax needs no sums within a vector, and keys and values are read
// where they are. library_arguments.cc describes Attention.

constexpr i64 kQueries = Tile::kColumns;
constexpr i64 kKeys = 96;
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

// target[j][i] = source[i][j], for `rows` by `columns` elements.
static __attribute__((noinline)) void transpose(const f32* source, i64 source_row, i64 rows,
                                                i64 columns, f32* target, i64 target_row) {
  typedef f32 Four __attribute__((ext_vector_type(4), aligned(4)));
  for (i64 i = 0; i < rows; i += 4) {
    i64 j = 0;
    for (; i + 4 <= rows && j + 4 <= columns; j += 4) {
      const auto row = [&](int r) { return *(const Four*)(source + (i + r) * source_row + j); };
      const auto column = [&](int c) -> Four& { return *(Four*)(target + (j + c) * target_row + i); };
      const Four low01 = __builtin_shufflevector(row(0), row(1), 0, 4, 1, 5);
      const Four low23 = __builtin_shufflevector(row(2), row(3), 0, 4, 1, 5);
      const Four high01 = __builtin_shufflevector(row(0), row(1), 2, 6, 3, 7);
      const Four high23 = __builtin_shufflevector(row(2), row(3), 2, 6, 3, 7);
      column(0) = __builtin_shufflevector(low01, low23, 0, 1, 4, 5);
      column(1) = __builtin_shufflevector(low01, low23, 2, 3, 6, 7);
      column(2) = __builtin_shufflevector(high01, high23, 0, 1, 4, 5);
      column(3) = __builtin_shufflevector(high01, high23, 2, 3, 6, 7);
    }
#pragma clang loop vectorize(disable) unroll(disable)
    for (; j < columns; ++j) {
#pragma clang loop vectorize(disable) unroll(disable)
      for (i64 r = i; r < index_min(i + 4, rows); ++r) target[j * target_row + r] = source[r * source_row + j];
    }
  }
}

INLINE const f32* head_of(const Operand& operand, i64 batch, i64 head) {
  return operand.data + batch * operand.batch + head * operand.head;
}

// Up to 64 queries of one head.
struct QueryBlock {
  using Line = Vector[kStripPanels];
  alignas(64) Line q[kMaxWidth];
  Line scores[kKeys];
  Line mixed[kMaxWidth];
  Line largest;
  Line total;
  i64 first;
  i64 count;
  i64 panels;

  METHOD void Start(const Attention& p, const f32* queries) {
    for (i64 d = 0; count % kLanes != 0 && d < p.key_width; ++d) q[d][panels - 1] = 0;
    transpose(queries + first * p.q.position, p.q.position, count, p.key_width, (f32*)q, kQueries);
    for (i64 j = 0; j < kStripPanels; ++j) {
      largest[j] = -INFINITE;
      total[j] = 0;
    }
  }

  // `bias` has one number for each key.
  METHOD void Scale(f32 scale, const f32* bias, i64 keys) {
    for (i64 j = 0; j < panels; ++j) {
#pragma unroll 4
      for (i64 s = 0; s < keys; ++s) scores[s][j] = scores[s][j] * scale + bias[s];
    }
  }

  METHOD void AddBias(const Attention& p, const f32* bias, i64 keys) {
    for (i64 lane = 0; lane < count; lane += kLanes) {
      const f32* rows = bias + (first + lane) * p.bias.position;
      const i64 lanes = index_min(kLanes, count - lane);
      // Most parts of most masks hide nothing.
      u32 any = 0;
      for (i64 i = 0; i < lanes && any << 1 == 0; ++i) {
#pragma clang loop interleave(disable)
        for (i64 s = 0; s < keys; ++s) any |= bits_of(rows[i * p.bias.position + s]);
      }
      if (any << 1 == 0) continue;
      alignas(64) Vector turned[kKeys];
      for (i64 s = 0; lanes < kLanes && s < keys; ++s) turned[s] = 0;
      transpose(rows, p.bias.position, lanes, keys, (f32*)turned, kLanes);
      for (i64 s = 0; s < keys; ++s) scores[s][lane / kLanes] += turned[s];
    }
  }

  METHOD void HideLaterKeys(i64 first_key, i64 keys) {
    const Vector lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    for (i64 s = index_max(first + 1 - first_key, 0); s < keys; ++s) {
      for (i64 j = 0; j < panels; ++j) {
        const f32 earlier_queries = (f32)(first_key + s - first - j * kLanes);
        scores[s][j] = lanes < earlier_queries ? -INFINITE : scores[s][j];
      }
    }
  }

  // Turns one panel's scores into weights, relative to the largest score so
  // far, and rescales what earlier keys contributed to match.
  METHOD void Weigh(i64 j, i64 keys, i64 mixed_rows) {
    Vector after = largest[j];
    Vector other = after;
    for (i64 s = 0; s < keys; s += 2) {
      const Vector neighbour = scores[index_min(s + 1, keys - 1)][j];
      after = scores[s][j] > after ? scores[s][j] : after;
      other = neighbour > other ? neighbour : other;
    }
    after = other > after ? other : after;
    const Vector shift = after == -INFINITE ? 0 : after;
    Vector sum = 0;
#pragma unroll 2
    for (i64 s = 0; s < keys; ++s) {
      Vector weight = scores[s][j] - shift;
      exponentiate(weight);
      sum += scores[s][j] = weight;
    }
    if (mixed_rows > 0) {
      Vector rescale = largest[j] - shift;
      exponentiate(rescale);
      for (i64 e = 0; e < mixed_rows; ++e) mixed[e][j] *= rescale;
      sum += total[j] * rescale;
    }
    largest[j] = after;
    total[j] = sum;
  }

  METHOD void Finish(const Attention& p, f32* out) {
    for (i64 j = 0; j < panels; ++j) {
      const Vector inverse = 1 / (total[j] == 0 ? 1 : total[j]);
      for (i64 e = 0; e < p.value_width; ++e) mixed[e][j] *= inverse;
    }
    const i64 row = p.heads * p.value_width;
    transpose((f32*)mixed, kQueries, p.value_width, count, out + first * row, row);
  }
};

static __attribute__((noinline)) void attend(const Attention& p, i64 batch, i64 head,
                                             i64 first_query, i64 count) {
  static constexpr f32 kNoBias[kKeys] = {};
  const f32* all_keys = head_of(p.k, batch, head / p.group);
  const f32* all_values = head_of(p.v, batch, head / p.group);
  QueryBlock block;
  block.first = first_query;
  block.count = count;
  block.panels = ceil_div(count, kLanes);
  block.Start(p, head_of(p.q, batch, head));
  const f32* bias = p.bias.data == nullptr ? nullptr : head_of(p.bias, batch, head);
  const bool varies = bias != nullptr && p.bias.position != 0;
  const i64 visible = p.causal ? index_min(p.keys, first_query + count) : p.keys;
  const i64 step = visible == 0 ? 1 : ceil_div(visible, ceil_div(visible, kKeys));
  i64 key = 0;
  do {
    const i64 keys = index_min(step, visible - key);
    const f32* values = all_values + key * p.v.position;
    p.multiply({.a = all_keys + key * p.k.position,
                .a_row = p.k.position,
                .a_step = 1,
                .b = (f32*)block.q,
                .b_panel = kLanes,
                .b_step = kQueries,
                .c = (f32*)block.scores,
                .depth = p.key_width,
                .ahead = (const char*)block.q},
               keys, block.panels);
    for (i64 s = 0; s < keys; ++s) {
      for (i64 e = 0; e < p.value_width; e += kLanes) __builtin_prefetch(values + s * p.v.position + e);
    }
    block.Scale(f32_from_bits(p.scale_bits), bias == nullptr || varies ? kNoBias : bias + key, keys);
    if (varies) block.AddBias(p, bias + key, keys);
    if (p.causal) block.HideLaterKeys(key, keys);
    for (i64 j = 0; j < block.panels; ++j) block.Weigh(j, keys, key == 0 ? 0 : p.value_width);
    p.multiply({.a = values,
                .a_row = 1,
                .a_step = p.v.position,
                .b = (f32*)block.scores,
                .b_panel = kLanes,
                .b_step = kQueries,
                .c = (f32*)block.mixed,
                .depth = keys,
                .accumulate = key > 0,
                .ahead = (const char*)block.scores},
               p.value_width, block.panels);
    key += step;
  } while (key < visible);
  block.Finish(p, p.out + (batch * p.queries * p.heads + head) * p.value_width);
}

// One query would leave 15 lanes idle, so here the lanes run along its width.
static __attribute__((noinline)) void attend_alone(const Attention& p, i64 batch, i64 head,
                                                   i64 query) {
  const f32* q = head_of(p.q, batch, head) + query * p.q.position;
  const f32* all_keys = head_of(p.k, batch, head / p.group);
  const f32* all_values = head_of(p.v, batch, head / p.group);
  const f32* bias = p.bias.data == nullptr ? nullptr : head_of(p.bias, batch, head) + query * p.bias.position;
  const i64 visible = p.causal ? index_min(p.keys, query + 1) : p.keys;
  f32* out = p.out + ((batch * p.queries + query) * p.heads + head) * p.value_width;
  for (i64 e = 0; e < p.value_width; e += kLanes) *(Vector*)(out + e) = 0;
  f32 largest = -INFINITE;
  f32 total = 0;
  for (i64 key = 0; key < visible; key += kLanes - 1) {
    // The last lane rescales what earlier keys contributed.
    const i64 keys = index_min(kLanes - 1, visible - key);
    Vector weights = largest;
#pragma nounroll
    for (i64 s = 0; s < keys; ++s) {
      const f32* k = all_keys + (key + s) * p.k.position;
      Vector sums = 0;
#pragma nounroll
      for (i64 d = 0; d < p.key_width; d += kLanes) {
        sums = multiply_add(*(const Vector*)(q + d), *(const Vector*)(k + d), sums);
      }
      const auto eight = sums.lo + sums.hi;
      const auto four = eight.lo + eight.hi;
      const f32 score = (four.x + four.y + (four.z + four.w)) * f32_from_bits(p.scale_bits) +
                        (bias == nullptr ? 0 : bias[key + s]);
      ((f32*)&weights)[s] = score;
      largest = score > largest ? score : largest;
    }
    weights -= largest == -INFINITE ? 0 : largest;
    exponentiate(weights);
    const f32* weight = (const f32*)&weights;
    total *= weight[kLanes - 1];
    for (i64 s = 0; s < keys; ++s) total += weight[s];
    for (i64 e = 0; e < p.value_width; e += kLanes) {
      const f32* v = all_values + key * p.v.position + e;
      Vector sum = 0;
#pragma nounroll
      for (i64 s = 0; s < keys; ++s) {
        sum = multiply_add<Vector>(weight[s], *(const Vector*)(v + s * p.v.position), sum);
      }
      *(Vector*)(out + e) = *(Vector*)(out + e) * weight[kLanes - 1] + sum;
    }
  }
  for (i64 e = 0; e < p.value_width; e += kLanes) *(Vector*)(out + e) /= total == 0 ? 1 : total;
}

KERNEL ingot_kernel(const i64* args, const Context* context) {
  const Attention& p = *(const Attention*)args;
  if (p.queries == 0) return;
  const bool alone = p.queries <= 2 && p.key_width % kLanes == 0 && p.value_width % kLanes == 0;
  const i64 blocks = alone ? p.queries : ceil_div(p.queries, kQueries);
  const i64 share = alone ? 1 : ceil_div(ceil_div(p.queries, blocks), kLanes) * kLanes;
  const i64 work = (share + 2) * p.keys * (p.key_width + p.value_width + kLanes);
  for_ranges(context, p.batches * p.heads * blocks, work,
             [&](i64 begin, i64 end, i64) __attribute__((noinline)) {
               for (i64 i = begin; i < end; ++i) {
                 const i64 batch = i / p.heads / blocks;
                 const i64 first = i / p.heads % blocks * share;
                 if (alone) {
                   attend_alone(p, batch, i % p.heads, first);
                 } else {
                   attend(p, batch, i % p.heads, first, index_min(share, p.queries - first));
                 }
               }
             });
}
