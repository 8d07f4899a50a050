// Attention in f32 whose scores never leave the chip: a block takes some rows through the keys,
// rescaling its sums whenever a larger score appears. 8 neighbouring threads share a row.

constexpr int kPlainRows = kBlockThreads / 8;

// The 4 neighbours from `column` on, given what a reader made of it.
template <Format kFormat, class T>
INLINE Wide<f32> four_of(Wide<T> read, int /*column*/, bool is_inside = true) {
  Wide<f32> values;
  UNROLL for (int i = 0; i < 4; ++i) values.at[i] = is_inside ? widened<kFormat>(read.at[i]) : 0;
  return values;
}
template <Format kFormat, class T>
INLINE Wide<f32> four_of(Located<T> chunk, int column) {
  return four_of<kFormat>(load_wide(chunk.first + column % (16 / sizeof(T))), column, chunk.is_inside);
}

// Fills `tile` from `read(line, column)`, with zeros past the ends.
template <Format kFormat, int kLines, int kColumns, int kStride, class Read>
INLINE void stage(f32 (*tile)[kStride], Read read, idx lines, idx columns) {
  UNROLL for (int i = 0; i < kLines * kColumns / 4 / kBlockThreads; ++i) {
    const int group = i * kBlockThreads + threadIdx.x;
    const int line = group / (kColumns / 4), column = group % (kColumns / 4) * 4;
    Wide<f32> values = four_of<kFormat>(read(line, column), column);
    UNROLL for (int j = 0; j < 4; ++j) values.at[j] = line < lines && column + j < columns ? values.at[j] : 0;
    store_wide(&tile[line][column], values);
  }
}

// kWidth and kValueWidth are multiples of 32 that cover the heads' widths. The readers take
// (batch, position, head, column) and clamp them; `bias` takes (batch, head, query, key).
template <Format kFormat, int kWidth, int kValueWidth, bool kCausal, class Query, class Key,
          class Value, class Bias, class Keep>
INLINE void attend(Heads size, Place place, f32 scale, Query query, Key key, Value value, Bias bias, Keep keep) {
  constexpr int kWidest = kWidth > kValueWidth ? kWidth : kValueWidth;
  constexpr int kKeys = kWidest > 64 ? 32 : 64;
  struct Memory {
    f32 queries[kPlainRows][kWidth + 4];
    f32 keys_or_values[kKeys][kWidest + 4];
    f32 weights[kPlainRows][kKeys + 4];
  };
  static_assert(sizeof(Memory) <= kSharedBytes);
  Memory& memory = *(Memory*)shared_memory;
  const int line = threadIdx.x / 8;
  const int lane = threadIdx.x % 8;
  const idx row = place.first_row + line;
  const idx end = end_of_keys<kCausal>(size, place, place.first_row + kPlainRows - 1);
  const idx own_end = end_of_keys<kCausal>(size, place, row);

  stage<kFormat, kPlainRows, kWidth>(memory.queries, [&](int i, int column) {
    return query(place.batch, query_of(size, place.first_row + i), place.QueryHead(size, place.first_row + i), column);
  }, size.Rows() - place.first_row, size.width);
  f32 largest = -INFINITE;
  f32 total = 0;
  Wide<f32> sums[kValueWidth / 32] = {};
  ROLLED for (idx start = place.begin; start < end; start += kKeys) {
    stage<kFormat, kKeys, kWidth>(memory.keys_or_values, [&](int i, int column) { return key(place.batch, start + i, place.head, column); },
                                  end - start, size.width);
    __syncthreads();
    f32 scores[kKeys / 8] = {};
    _Pragma("unroll 2") for (int d = 0; d < kWidth; d += 4) {
      const Wide<f32> q = load_wide(&memory.queries[line][d]);
      UNROLL for (int j = 0; j < kKeys / 8; ++j) {
        const Wide<f32> k = load_wide(&memory.keys_or_values[8 * j + lane][d]);
        UNROLL for (int i = 0; i < 4; ++i) scores[j] = fmaf(q.at[i], k.at[i], scores[j]);
      }
    }
    const f32 before = largest;
    UNROLL for (int j = 0; j < kKeys / 8; ++j) {
      const idx position = start + 8 * j + lane;
      const f32 score = scores[j] * scale + bias(place.batch, place.QueryHead(size, row), query_of(size, row), position);
      scores[j] = position >= own_end ? -INFINITE : score;
      largest = fmaxf(largest, scores[j]);
    }
    largest = largest_among<8>(largest);
    const f32 shrink = expf(before - base_of(largest));
    total *= shrink;
    UNROLL for (int j = 0; j < kKeys / 8; ++j) {
      const f32 weight = expf(scores[j] - base_of(largest));
      memory.weights[line][8 * j + lane] = weight;
      total += weight;
    }
    UNROLL for (int i = 0; i < kValueWidth / 8; ++i) sums[i / 4].at[i % 4] *= shrink;
    __syncthreads();
    stage<kFormat, kKeys, kValueWidth>(memory.keys_or_values, [&](int i, int column) { return value(place.batch, start + i, place.head, column); },
                                       end - start, size.value_width);
    __syncthreads();
    _Pragma("unroll 2") for (int s = 0; s < kKeys; s += 4) {
      const Wide<f32> w = load_wide(&memory.weights[line][s]);
      UNROLL for (int n = 0; n < 4; ++n) {
        UNROLL for (int j = 0; j < kValueWidth / 32; ++j) {
          const Wide<f32> v = load_wide(&memory.keys_or_values[s + n][32 * j + 4 * lane]);
          UNROLL for (int i = 0; i < 4; ++i) sums[j].at[i] = fmaf(w.at[n], v.at[i], sums[j].at[i]);
        }
      }
    }
    __syncthreads();
  }

  total = sum_among<8>(total);
  UNROLL for (int j = 0; j < kValueWidth / 32; ++j) keep(size, place, row, 32 * j + 4 * lane, {sums[j], largest, total});
}
