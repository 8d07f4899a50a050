// Attention on tensor cores, for operands that f16 or bf16 holds exactly. Each
// warp takes 16 queries, and keeps them, their scores and their sums in
// registers. The result is as accurate as that of `attend`.

constexpr int kWarpQueries = 16;
constexpr int kHalfQueries = kThreads / 32 * kWarpQueries;

#if __CUDA_ARCH__ >= 800

template <Format kFormat>
INLINE u32 paired(f32 low, f32 high) {
  u32 word;
  if constexpr (kFormat == Format::kF16) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  }
  return word;
}

// A weight is the sum of a few halves, which together keep 20 bits or more.
template <Format kFormat>
struct WeightTerms {
  static constexpr bool kIsF16 = kFormat == Format::kF16;
  static constexpr int kCount = kIsF16 ? 2 : 3;
  // Weights are at most 1; this keeps small ones within the range of f16.
  static constexpr f32 kGain = kIsF16 ? 32768 : 1;

  // Returns a term of both, and leaves the rest. Any but the last falls short,
  // as a rest of 0 or less would make a NaN of an infinite value.
  METHOD static u32 Take(int term, f32& low, f32& high) {
    const f32 share = term == kCount - 1 ? 1 : kIsF16 ? 1 - 0x1p-10F : 1 - 0x1p-7F;
    const u32 word = paired<kFormat>(low * share, high * share);
    low -= kIsF16 ? from_f16(word) : from_bf16(word);
    high -= kIsF16 ? from_f16(word >> 16) : from_bf16(word >> 16);
    return word;
  }
};

// Arguments are as for `attend`, but `place` is that of kHalfQueries queries.
template <Format kFormat, int kWidth, int kValueWidth, bool kCausal, class Query, class Key,
          class Value, class Bias, class Finish>
INLINE void attend_halves(Place place, idx queries, idx keys, idx width, idx value_width, f32 scale,
                          Query query, Key key, Value value, Bias bias, Finish finish) {
  using Terms = WeightTerms<kFormat>;
  constexpr int kKeys = kWidth + kValueWidth > 128 ? 32 : 64;
  // A word holds two columns of a key, or one column of two values. With 8 more
  // words in a row, a warp's loads meet every bank once.
  __shared__ __align__(16) u32 key_words[kKeys][kWidth / 2 + 8];
  __shared__ __align__(16) u32 value_words[kKeys / 2][kValueWidth + 8];
  const int member = threadIdx.x % 4;
  const int group = threadIdx.x % 32 / 4;
  const idx first = place.first + threadIdx.x / 32 * kWarpQueries;
  const idx end = visible_keys<kCausal>(place.first + kHalfQueries, keys);
  const idx own_end = first < queries ? visible_keys<kCausal>(first + kWarpQueries, keys) : 0;

  // A sum's order is free, so a thread's two words are neighbours, in both operands.
  u32 own_queries[kWidth / 16][4];
  UNROLL for (int i = 0; i < kWidth / 8; ++i) {
    const Wide<f32> q = padded(query, place, first + group + i % 2 * 8, i / 2 * 16 + 4 * member, queries, width);
    own_queries[i / 2][i % 2] = paired<kFormat>(q.at[0], q.at[1]);
    own_queries[i / 2][i % 2 + 2] = paired<kFormat>(q.at[2], q.at[3]);
  }
  f32 largest[2] = {-INFINITE, -INFINITE};
  f32 totals[2] = {};
  // Fragment j has every fourth column from j / 4 * 32 + j % 4, for wide loads and stores.
  f32 sums[kValueWidth / 8][4] = {};
  ROLLED for (idx start = 0; start < end; start += kKeys) {
    if (start > 0) __syncthreads();
    for (int at = threadIdx.x; at < kKeys * kWidth / 4; at += kThreads) {
      const int row = at / (kWidth / 4), column = at % (kWidth / 4) * 4;
      const Wide<f32> k = padded(key, place, start + row, column, end, width);
      store_wide(&key_words[row][column / 2],
                 Wide<u32, 2>{paired<kFormat>(k.at[0], k.at[1]), paired<kFormat>(k.at[2], k.at[3])});
    }
    for (int at = threadIdx.x; at < kKeys * kValueWidth / 8; at += kThreads) {
      const int row = at / (kValueWidth / 4), column = at % (kValueWidth / 4) * 4;
      const Wide<f32> even = padded(value, place, start + 2 * row, column, end, value_width);
      const Wide<f32> odd = padded(value, place, start + 2 * row + 1, column, end, value_width);
      Wide<u32> words;
      UNROLL for (int i = 0; i < 4; ++i) words.at[i] = paired<kFormat>(even.at[i], odd.at[i]);
      store_wide(&value_words[row][column], words);
    }
    __syncthreads();
    if (start >= own_end) continue;

    f32 scores[kKeys / 8][4] = {};
    UNROLL for (int d = 0; d < kWidth / 16; ++d) {
      UNROLL for (int j = 0; j < kKeys / 8; ++j) {
        const Wide<u32, 2> k = load_wide<2>(&key_words[8 * j + group][8 * d + 2 * member]);
        multiply_fragments<kFormat>(scores[j], own_queries[d], k.at);
      }
    }
    UNROLL for (int half = 0; half < 2; ++half) {
      const idx row = first + group + 8 * half;
      const idx row_end = visible_keys<kCausal>(row + 1, keys);
      const f32 before = largest[half];
      UNROLL for (int i = 0; i < kKeys / 4; ++i) {
        const idx position = start + i / 2 * 8 + 2 * member + i % 2;
        f32& score = scores[i / 2][2 * half + i % 2];
        score = score * scale + bias(place.batch, place.head, row, position);
        if (position >= row_end) score = -INFINITE;
        largest[half] = fmaxf(largest[half], score);
      }
      largest[half] = largest_among<4>(largest[half]);
      const f32 base = largest[half] == -INFINITE ? 0 : largest[half];
      const f32 shrink = expf(before - base);
      totals[half] *= shrink;
      UNROLL for (int i = 0; i < kKeys / 4; ++i) {
        f32& weight = scores[i / 2][2 * half + i % 2];
        weight = expf(weight - base) * Terms::kGain;
        totals[half] += weight;
      }
      UNROLL for (int i = 0; i < kValueWidth / 4; ++i) sums[i / 2][2 * half + i % 2] *= shrink;
    }
    // Two fragments of scores lie as one left operand does.
    UNROLL for (int s = 0; s < kKeys / 16; ++s) {
      u32 weights[Terms::kCount][4];
      UNROLL for (int i = 0; i < 4 * Terms::kCount; ++i) {
        f32* const pair = &scores[2 * s + i / 2 % 2][i % 2 * 2];
        weights[i / 4][i % 4] = Terms::Take(i / 4, pair[0], pair[1]);
      }
      UNROLL for (int j = 0; j < kValueWidth / 32; ++j) {
        const Wide<u32> early = load_wide(&value_words[8 * s + member][32 * j + 4 * group]);
        const Wide<u32> late = load_wide(&value_words[8 * s + member + 4][32 * j + 4 * group]);
        UNROLL for (int i = 0; i < 4 * Terms::kCount; ++i) {
          multiply_fragments<kFormat>(sums[4 * j + i % 4], weights[i / 4], {early.at[i % 4], late.at[i % 4]});
        }
      }
    }
  }

  UNROLL for (int half = 0; half < 2; ++half) {
    const idx row = first + group + 8 * half;
    const f32 total = sum_among<4>(totals[half]);
    UNROLL for (int j = 0; j < kValueWidth / 16; ++j) {
      Wide<f32> results;
      UNROLL for (int i = 0; i < 4; ++i) {
        results.at[i] = sums[j / 2 * 4 + i][2 * half + j % 2] / (total == 0 ? 1 : total);
      }
      const idx column = j / 2 * 32 + 8 * member + j % 2 * 4;
      if (row < queries && column < value_width) finish(place.batch, row, place.head, column, results);
    }
  }
}

#else

template <Format, int kWidth, int kValueWidth, bool kCausal, class... Rest>
INLINE void attend_halves(Place place, idx queries, Rest... rest) {
  ROLLED for (int done = 0; done < kHalfQueries && place.first < queries; done += kQueries) {
    attend<kWidth, kValueWidth, kCausal>(place, queries, rest...);
    place.first += kQueries;
  }
}

#endif
