// Attention, without ever holding all of the scores. Queries lie across the
// lanes, so softmax needs no sums within a vector, and keys and values are read
// where they are.

constexpr i64 kQueries = Tile::kColumns;
constexpr i64 kKeys = 96;

// Some keys or values as f32, which halves become here.
struct WideRows {
  static constexpr bool kIsCopy = sizeof(Cached) != sizeof(f32);
  Vector copy[kIsCopy ? kKeys * kMaxWidth / kLanes : 1];
  const f32* data;
  i64 stride;

  METHOD void Take(const Cached* first, i64 position, i64 rows, i64 width) {
    data = kIsCopy ? (const f32*)copy : (const f32*)first;
    stride = kIsCopy ? ceil_div(width, kLanes) * kLanes : position;
    Vector* next = copy;
    for (i64 s = 0; kIsCopy && s < rows; ++s) {
      const Cached* row = first + s * position;
      i64 d = 0;
      for (; d + kLanes <= width; d += kLanes) *next++ = widen(row + d);
      if (d == width) continue;
      Cached last[kLanes] = {};
#pragma unroll
      for (i64 i = 0; i < kLanes; ++i) last[i] = row[index_min(d + i, width - 1)];
      *next++ = widen(last);
    }
  }
};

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
  i64 ends[kQueries];
  i64 first_end;
  i64 last_end;

  METHOD void FindEnds(const Attention& p, i64 batch) {
    first_end = p.keys;
    last_end = 0;
#pragma clang loop vectorize(disable) unroll(disable)
    for (i64 i = 0; i < panels * kLanes; ++i) {
      ends[i] = end_of(p, batch, first + index_min(i, count - 1));
      first_end = index_min(first_end, ends[i]);
      last_end = index_max(last_end, ends[i]);
    }
  }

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
      const bool replaces = p.bias_replaces;
      for (i64 s = 0; s < keys; ++s) {
        Vector& score = scores[s][lane / kLanes];
        score = replaces ? (turned[s] != 0 ? turned[s] : score) : score + turned[s];
      }
    }
  }

  METHOD void HideLaterKeys(i64 first_key, i64 keys) {
    for (i64 j = 0; j < panels; ++j) {
      Vector seen;
      for (i64 i = 0; i < kLanes; ++i) seen[i] = (f32)(ends[j * kLanes + i] - first_key);
      for (i64 s = index_max(first_end - first_key, 0); s < keys; ++s) {
        scores[s][j] = seen <= (f32)s ? -INFINITE : scores[s][j];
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
      const Vector inverse = 1 / (total[j] == 0 ? empty_total(p) : total[j]);
      for (i64 e = 0; e < p.value_width; ++e) mixed[e][j] *= inverse;
    }
    const i64 row = p.heads * p.value_width;
    transpose((f32*)mixed, kQueries, p.value_width, count, out + first * row, row);
  }
};

static __attribute__((noinline)) void attend(const Attention& p, i64 batch, i64 head,
                                             i64 first_query, i64 count) {
  static constexpr f32 kNoBias[kKeys] = {};
  const Cached* all_keys = head_of<Cached>(p.k, batch, head / p.group);
  const Cached* all_values = head_of<Cached>(p.v, batch, head / p.group);
  WideRows rows;
  QueryBlock block;
  block.first = first_query;
  block.count = count;
  block.panels = ceil_div(count, kLanes);
  block.FindEnds(p, batch);
  const i64 visible = block.last_end;
  const i64 step = visible == 0 ? 1 : ceil_div(visible, ceil_div(visible, kKeys));
  for (i64 s = 0; s < index_min(step, visible); ++s) fetch(all_keys + s * p.k.position, p.key_width);
  block.Start(p, head_of(p.q, batch, head));
  const f32* bias = p.bias.data == nullptr ? nullptr : head_of(p.bias, batch, head);
  const bool varies = bias != nullptr && (p.bias.position != 0 || p.bias_replaces);
  f32* const out = p.out + (batch * p.queries * p.heads + head) * p.value_width;
  i64 key = 0;
  do {
    const i64 keys = index_min(step, visible - key);
    const Cached* values = all_values + key * p.v.position;
    rows.Take(all_keys + key * p.k.position, p.k.position, keys, p.key_width);
    p.multiply({.a = rows.data,
                .a_row = rows.stride,
                .a_step = 1,
                .b = (f32*)block.q,
                .b_panel = kLanes,
                .b_step = kQueries,
                .c = (f32*)block.scores,
                .depth = p.key_width,
                .ahead = (const char*)block.q},
               keys, block.panels);
    for (i64 s = 0; s < keys; ++s) fetch(values + s * p.v.position, p.value_width);
    block.Scale(f32_from_bits(p.scale_bits), bias == nullptr || varies ? kNoBias : bias + key, keys);
    if (varies) block.AddBias(p, bias + key, keys);
    if (key + keys > block.first_end) block.HideLaterKeys(key, keys);
    for (i64 j = 0; j < block.panels; ++j) block.Weigh(j, keys, key == 0 ? 0 : p.value_width);
    for (i64 s = key + step; s < index_min(key + 2 * step, visible); ++s) fetch(all_keys + s * p.k.position, p.key_width);
    if (key + step >= visible) {
      fetch_result(out, p.heads * p.value_width, {nullptr, first_query, first_query + count, 0, p.value_width});
    }
    rows.Take(values, p.v.position, keys, p.value_width);
    p.multiply({.a = rows.data,
                .a_row = 1,
                .a_step = rows.stride,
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
  block.Finish(p, out);
}

KERNEL ingot_kernel(const i64* args, const Context* context) {
  const Attention& p = *(const Attention*)args;
  if (p.batches * p.queries * p.heads == 0) return;
  // Only for sharing the work out.
  const i64 keys = p.ends.data == nullptr || p.batches != 1 ? p.keys : end_of(p, 0, p.queries - 1);
  if (p.queries <= 2 && p.key_width % kLanes == 0 && p.value_width % kLanes == 0) {
    return attend_one_by_one(p, context, keys);
  }
  const i64 blocks = ceil_div(p.queries, kQueries);
  const i64 share = ceil_div(ceil_div(p.queries, blocks), kLanes) * kLanes;
  const i64 work = (share + 2) * keys * (p.key_width + p.value_width + kLanes);
  for_ranges(context, p.batches * p.heads * blocks, work,
             [&](i64 begin, i64 end, i64) __attribute__((noinline)) {
               for (i64 i = begin; i < end; ++i) {
                 const i64 first = i / p.heads % blocks * share;
                 attend(p, i / p.heads / blocks, i % p.heads, first, index_min(share, p.queries - first));
               }
             });
}
