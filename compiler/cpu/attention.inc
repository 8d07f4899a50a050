// Attention, without ever holding all of the scores. Queries lie across the
// lanes, so softmax needs no sums within a vector, and keys and values are read
// where they are. library_calls.cc fills in the arguments.

struct Operand {
  const f32* data;
  i64 batch;
  i64 position;
  i64 head;
};

struct Attention {
  i64 batches;
  i64 queries;
  i64 heads;
  i64 keys;
  i64 key_width;
  i64 value_width;
  i64 causal;
  i64 scale_bits;
  f32* out;
  Operand q;
  Operand k;
  Operand v;
  Operand bias;  // Null if there is none; `position` steps through queries.
};

constexpr i64 kQueries = Tile::kColumns;
constexpr i64 kKeys = 96;
constexpr i64 kMaxWidth = 256;

// exp(x) for x up to 0. Terms too small to be normal cannot change the sum.
INLINE f32 weight_of(f32 x) {
  const bool vanishes = x < -87;
  const f32 weight = exp_normal(vanishes ? 0 : x);
  return vanishes ? 0 : weight;
}

INLINE const f32* head_of(const Operand& operand, i64 batch, i64 head) {
  return operand.data + batch * operand.batch + head * operand.head;
}

// Up to 64 queries of one head.
struct QueryBlock {
  alignas(64) f32 q[kQueries / kLanes][kMaxWidth][kLanes];
  alignas(64) f32 scores[kKeys][kQueries];
  alignas(64) f32 weights[kQueries / kLanes][kKeys][kLanes];
  alignas(64) f32 mixed[kMaxWidth][kQueries];
  alignas(64) f32 largest[kQueries];
  alignas(64) f32 total[kQueries];
  i64 first;
  i64 count;
  i64 panels;

  // Spare lanes repeat the last query.
  METHOD i64 QueryOf(i64 lane) const { return first + index_min(lane, count - 1); }

  METHOD void Start(const Attention& p, const f32* queries) {
    for (i64 lane = 0; lane < panels * kLanes; ++lane) {
      const f32* query = queries + QueryOf(lane) * p.q.position;
#pragma clang loop vectorize(disable) unroll_count(8)
      for (i64 d = 0; d < p.key_width; ++d) {
        q[lane / kLanes][d][lane % kLanes] = query[d];
      }
      largest[lane] = -INFINITE;
      total[lane] = 0;
    }
  }

  METHOD void AddBias(const Attention& p, const f32* bias, i64 keys) {
    if (p.bias.position == 0) {
      for (i64 s = 0; s < keys; ++s) {
        for (i64 j = 0; j < panels; ++j) ((Vector*)scores[s])[j] += bias[s];
      }
      return;
    }
    for (i64 lane = 0; lane < count; ++lane) {
      const f32* row = bias + (first + lane) * p.bias.position;
      // Most rows of most masks hide nothing.
      u32 any = 0;
      for (i64 s = 0; s < keys; ++s) any |= bits_of(row[s]);
      if (any << 1 == 0) continue;
#pragma clang loop vectorize(disable) unroll_count(4)
      for (i64 s = 0; s < keys; ++s) scores[s][lane] += row[s];
    }
  }

  METHOD void HideLaterKeys(i64 first_key, i64 keys) {
    for (i64 s = index_max(first + 1 - first_key, 0); s < keys; ++s) {
      const i64 earlier_queries = index_min(first_key + s - first, count);
      for (i64 lane = 0; lane < earlier_queries; ++lane) {
        scores[s][lane] = -INFINITE;
      }
    }
  }

  // Turns one panel's scores into weights, relative to the largest score so
  // far, and rescales what earlier keys contributed to match.
  METHOD void Weigh(i64 panel, i64 keys, i64 mixed_rows) {
    const i64 lane = panel * kLanes;
    const Vector before = *(Vector*)&largest[lane];
    Vector after = before;
    for (i64 s = 0; s < keys; ++s) {
      const Vector score = *(Vector*)&scores[s][lane];
      after = score > after ? score : after;
    }
    *(Vector*)&largest[lane] = after;
    const Vector shift = after == -INFINITE ? 0 : after;
    f32* const panel_weights = weights[panel][0];
    for (i64 s = 0; s < keys; ++s) {
      ((Vector*)panel_weights)[s] = *(Vector*)&scores[s][lane] - shift;
    }
    VECTORIZE
    for (i64 i = 0; i < keys * kLanes; ++i) {
      panel_weights[i] = weight_of(panel_weights[i]);
    }
    Vector sum = 0;
    for (i64 s = 0; s < keys; ++s) sum += ((Vector*)panel_weights)[s];
    Vector rescale = before - shift;
    if (mixed_rows > 0) {
      VECTORIZE
      for (i64 i = 0; i < kLanes; ++i) {
        ((f32*)&rescale)[i] = weight_of(((f32*)&rescale)[i]);
      }
      for (i64 e = 0; e < mixed_rows; ++e) *(Vector*)&mixed[e][lane] *= rescale;
      sum += *(Vector*)&total[lane] * rescale;
    }
    *(Vector*)&total[lane] = sum;
  }

  METHOD void Finish(const Attention& p, f32* out) {
    for (i64 j = 0; j < panels; ++j) {
      const Vector sum = ((Vector*)total)[j];
      const Vector inverse = 1 / (sum == 0 ? 1 : sum);
      for (i64 e = 0; e < p.value_width; ++e) ((Vector*)mixed[e])[j] *= inverse;
    }
    for (i64 lane = 0; lane < count; ++lane) {
      f32* row = out + (first + lane) * p.heads * p.value_width;
#pragma clang loop vectorize(disable) unroll_count(8)
      for (i64 e = 0; e < p.value_width; ++e) row[e] = mixed[e][lane];
    }
  }
};

static __attribute__((noinline)) void attend(const Attention& p, i64 batch,
                                             i64 head, i64 first_query) {
  QueryBlock block;
  block.first = first_query;
  block.count = index_min(kQueries, p.queries - first_query);
  block.panels = (block.count + kLanes - 1) / kLanes;
  block.Start(p, head_of(p.q, batch, head));
  const f32 scale = f32_from_bits(p.scale_bits);
  const i64 visible =
      p.causal ? index_min(p.keys, first_query + block.count) : p.keys;
  i64 key = 0;
  do {
    const i64 keys = index_min(kKeys, visible - key);
    multiply_block({.a = head_of(p.k, batch, head) + key * p.k.position,
                    .a_row = p.k.position,
                    .a_step = 1,
                    .b = block.q[0][0],
                    .b_panel = kMaxWidth * kLanes,
                    .c = block.scores[0],
                    .depth = p.key_width,
                    .ahead = (const char*)&block},
                   keys, block.panels);
    for (i64 s = 0; s < keys; ++s) {
      for (i64 j = 0; j < block.panels; ++j) ((Vector*)block.scores[s])[j] *= scale;
    }
    if (p.bias.data != nullptr) {
      block.AddBias(p, head_of(p.bias, batch, head) + key, keys);
    }
    if (p.causal) block.HideLaterKeys(key, keys);
    for (i64 j = 0; j < block.panels; ++j) {
      block.Weigh(j, keys, key == 0 ? 0 : p.value_width);
    }
    multiply_block({.a = head_of(p.v, batch, head) + key * p.v.position,
                    .a_row = 1,
                    .a_step = p.v.position,
                    .b = block.weights[0][0],
                    .b_panel = kKeys * kLanes,
                    .c = block.mixed[0],
                    .depth = keys,
                    .accumulate = key > 0,
                    .ahead = (const char*)&block},
                   p.value_width, block.panels);
    key += kKeys;
  } while (key < visible);
  block.Finish(p, p.out + (batch * p.queries * p.heads + head) * p.value_width);
}

KERNEL ingot_kernel(const i64* args, const Context* context) {
  const Attention& p = *(const Attention*)args;
  const i64 blocks = (p.queries + kQueries - 1) / kQueries;
  const i64 work = index_min(p.queries + kLanes, kQueries) * p.keys *
                   (p.key_width + p.value_width + kLanes);
  for_ranges(context, p.batches * p.heads * blocks, work,
             [&](i64 begin, i64 end) {
               for (i64 i = begin; i < end; ++i) {
                 attend(p, i / p.heads / blocks, i % p.heads,
                        i / p.heads % blocks * kQueries);
               }
             });
}
