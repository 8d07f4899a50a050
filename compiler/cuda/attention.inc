// Attention whose scores never leave the chip: a block takes 32 queries of one
// head through the keys, rescaling its sums whenever a larger score appears.
// 8 neighbouring threads share a query.

constexpr int kQueries = kThreads / 8;

struct Place {
  idx batch;
  idx head;
  idx first;  // Query.
};

template <int kPerBlock>
INLINE Place place_of_block(idx heads, idx queries) {
  const u32 tiles = (queries + kPerBlock - 1) / kPerBlock;
  return {(idx)(blockIdx.x / tiles / heads), (idx)(blockIdx.x / tiles % heads),
          (idx)(blockIdx.x % tiles) * kPerBlock};
}

// How many keys the first `queries` see between them.
template <bool kCausal>
INLINE idx visible_keys(idx queries, idx keys) {
  return kCausal && queries < keys ? queries : keys;
}

// Of kGroup neighbouring threads. The largest leaves out NaNs.
template <int kGroup>
INLINE f32 largest_among(f32 x) {
  UNROLL for (int by = kGroup / 2; by > 0; by /= 2) x = fmaxf(x, __shfl_xor_sync(kWholeWarp, x, by));
  return x;
}
template <int kGroup>
INLINE f32 sum_among(f32 x) {
  UNROLL for (int by = kGroup / 2; by > 0; by /= 2) x += __shfl_xor_sync(kWholeWarp, x, by);
  return x;
}

// 4 neighbours, with zeros past the ends.
template <class Read>
INLINE Wide<f32> padded(Read read, Place place, idx row, int column, idx rows, idx columns) {
  Wide<f32> values = read(place.batch, row, place.head, column);
  UNROLL for (int i = 0; i < 4; ++i) {
    if (row >= rows || column + i >= columns) values.at[i] = 0;
  }
  return values;
}

// Fills `tile` with the rows from `first` on.
template <int kRows, int kColumns, int kStride, class Read>
INLINE void stage(f32 (*tile)[kStride], Read read, Place place, idx first, idx rows, idx columns) {
  for (int group = threadIdx.x; group < kRows * kColumns / 4; group += kThreads) {
    const int row = group / (kColumns / 4);
    const int column = group % (kColumns / 4) * 4;
    store_wide(&tile[row][column], padded(read, place, first + row, column, rows, columns));
  }
}

// kWidth and kValueWidth are multiples of 32 that cover the heads' widths. The
// readers take (batch, position, head, column) and clamp them; `bias` takes
// (batch, head, query, key).
template <int kWidth, int kValueWidth, bool kCausal, class Query, class Key, class Value,
          class Bias, class Finish>
INLINE void attend(Place place, idx queries, idx keys, idx width, idx value_width, f32 scale,
                   Query query, Key key, Value value, Bias bias, Finish finish) {
  constexpr int kWidest = kWidth > kValueWidth ? kWidth : kValueWidth;
  constexpr int kKeys = kWidest > 64 ? 32 : 64;
  __shared__ __align__(16) f32 own_queries[kQueries][kWidth + 4];
  __shared__ __align__(16) f32 keys_or_values[kKeys][kWidest + 4];
  __shared__ __align__(16) f32 weights[kQueries][kKeys + 4];
  const auto [batch, head, first] = place;
  const int row = threadIdx.x / 8;
  const int lane = threadIdx.x % 8;
  const idx end = visible_keys<kCausal>(first + kQueries, keys);

  stage<kQueries, kWidth>(own_queries, query, place, first, queries, width);
  f32 largest = -INFINITE;
  f32 total = 0;
  Wide<f32> sums[kValueWidth / 32] = {};
  ROLLED for (idx start = 0; start < end; start += kKeys) {
    stage<kKeys, kWidth>(keys_or_values, key, place, start, end, width);
    __syncthreads();
    f32 scores[kKeys / 8] = {};
    _Pragma("unroll 2") for (int d = 0; d < kWidth; d += 4) {
      const Wide<f32> q = load_wide(&own_queries[row][d]);
      UNROLL for (int j = 0; j < kKeys / 8; ++j) {
        const Wide<f32> k = load_wide(&keys_or_values[8 * j + lane][d]);
        UNROLL for (int i = 0; i < 4; ++i) scores[j] = fmaf(q.at[i], k.at[i], scores[j]);
      }
    }
    const f32 before = largest;
    UNROLL for (int j = 0; j < kKeys / 8; ++j) {
      const idx position = start + 8 * j + lane;
      const f32 score = scores[j] * scale + bias(batch, head, first + row, position);
      scores[j] = position >= end || (kCausal && position > first + row) ? -INFINITE : score;
      largest = fmaxf(largest, scores[j]);
    }
    largest = largest_among<8>(largest);
    const f32 base = largest == -INFINITE ? 0 : largest;
    const f32 shrink = expf(before - base);
    total *= shrink;
    UNROLL for (int j = 0; j < kKeys / 8; ++j) {
      const f32 weight = expf(scores[j] - base);
      weights[row][8 * j + lane] = weight;
      total += weight;
    }
    UNROLL for (int i = 0; i < kValueWidth / 8; ++i) sums[i / 4].at[i % 4] *= shrink;
    __syncthreads();
    stage<kKeys, kValueWidth>(keys_or_values, value, place, start, end, value_width);
    __syncthreads();
    _Pragma("unroll 2") for (int s = 0; s < kKeys; s += 4) {
      const Wide<f32> w = load_wide(&weights[row][s]);
      UNROLL for (int n = 0; n < 4; ++n) {
        UNROLL for (int j = 0; j < kValueWidth / 32; ++j) {
          const Wide<f32> v = load_wide(&keys_or_values[s + n][32 * j + 4 * lane]);
          UNROLL for (int i = 0; i < 4; ++i) sums[j].at[i] = fmaf(w.at[n], v.at[i], sums[j].at[i]);
        }
      }
    }
    __syncthreads();
  }

  total = sum_among<8>(total);
  UNROLL for (int j = 0; j < kValueWidth / 32; ++j) {
    UNROLL for (int i = 0; i < 4; ++i) sums[j].at[i] /= total == 0 ? 1 : total;
    const idx column = 32 * j + 4 * lane;
    if (first + row < queries && column < value_width) finish(batch, first + row, head, column, sums[j]);
  }
}
