// Attention whose scores never leave the chip: a block takes 32 queries of one
// head through the keys, rescaling its sums whenever a larger score appears.
// 8 neighbouring threads share a query.

constexpr int kQueries = kThreads / 8;

// Fills rows of `tile` from `read(row, column)`, with zeros past the ends.
template <int kRows, int kColumns, int kStride, class Read>
INLINE void stage(f32 (*tile)[kStride], idx rows, idx columns, Read read) {
  for (int group = threadIdx.x; group < kRows * kColumns / 4; group += kThreads) {
    const int row = group / (kColumns / 4);
    const int column = group % (kColumns / 4) * 4;
    Wide<f32> values = read(row, column);
    UNROLL for (int i = 0; i < 4; ++i) {
      if (row >= rows || column + i >= columns) values.at[i] = 0;
    }
    store_wide(&tile[row][column], values);
  }
}

// kWidth and kValueWidth are multiples of 32 that cover the heads' widths. The
// readers take (batch, position, head, column) and clamp them; `bias` takes
// (batch, head, query, key).
template <int kWidth, int kValueWidth, bool kCausal, class Query, class Key, class Value,
          class Bias, class Finish>
INLINE void attend(idx heads, idx queries, idx keys, idx width, idx value_width, f32 scale,
                   Query query, Key key, Value value, Bias bias, Finish finish) {
  constexpr int kWidest = kWidth > kValueWidth ? kWidth : kValueWidth;
  constexpr int kKeys = kWidest > 64 ? 32 : 64;
  __shared__ __align__(16) f32 own_queries[kQueries][kWidth + 4];
  __shared__ __align__(16) f32 keys_or_values[kKeys][kWidest + 4];
  __shared__ __align__(16) f32 weights[kQueries][kKeys + 4];
  const u32 tiles = (queries + kQueries - 1) / kQueries;
  const idx first = (idx)(blockIdx.x % tiles) * kQueries;
  const idx head = blockIdx.x / tiles % heads;
  const idx batch = blockIdx.x / tiles / heads;
  const int row = threadIdx.x / 8;
  const int lane = threadIdx.x % 8;
  const idx end = kCausal && first + kQueries < keys ? first + kQueries : keys;

  stage<kQueries, kWidth>(own_queries, queries - first, width,
                          [&](int i, int j) { return query(batch, first + i, head, j); });
  f32 largest = -INFINITE;
  f32 total = 0;
  Wide<f32> sums[kValueWidth / 32] = {};
  ROLLED for (idx start = 0; start < end; start += kKeys) {
    stage<kKeys, kWidth>(keys_or_values, end - start, width,
                         [&](int i, int j) { return key(batch, start + i, head, j); });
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
    UNROLL for (int by = 4; by > 0; by /= 2) {
      largest = fmaxf(largest, __shfl_xor_sync(kWholeWarp, largest, by));
    }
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
    stage<kKeys, kValueWidth>(keys_or_values, end - start, value_width,
                              [&](int i, int j) { return value(batch, start + i, head, j); });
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

  UNROLL for (int by = 4; by > 0; by /= 2) total += __shfl_xor_sync(kWholeWarp, total, by);
  UNROLL for (int j = 0; j < kValueWidth / 32; ++j) {
    UNROLL for (int i = 0; i < 4; ++i) sums[j].at[i] /= total == 0 ? 1 : total;
    const idx column = 32 * j + 4 * lane;
    if (first + row < queries && column < value_width) finish(batch, first + row, head, column, sums[j]);
  }
}
