// Attention on tensor cores, in the manner of FlashAttention 2. A warp keeps its rows, their scores
// and their sums in registers. The values arrive while it scores the keys, and the next keys while
// it adds the values. As in eager, weights are rounded to halves.

template <Format kFormat>
INLINE u32 paired(f32 low, f32 high) {
  u32 word;
  if constexpr (__CUDA_ARCH__ < 800) {
    word = to_f16(low) | (u32)to_f16(high) << 16;
  } else if constexpr (kFormat == Format::kF16) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  }
  return word;
}

// Its error is far below that of rounding to a half.
INLINE f32 quick_exp(f32 x) {
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x * 1.4426950408889634F));
  return x;
}

// A thread's share of 16 rows: two of them, which it calls halves.
template <Format kFormat, int kWidth, int kValueWidth, int kKeys>
struct WarpRows {
  // With 16 keys from 16 * j on, over 16 of the depth from 16 * d on.
  METHOD void Score(const u32 (&keys)[4], int j, int d) {
    UNROLL for (int n = 0; n < 2; ++n) {
      UNROLL for (int i = 0; i < 4 && d == 0; ++i) scores[2 * j + n][i] = 0;
      multiply_fragments<kFormat>(scores[2 * j + n], queries[d], keys[2 * n], keys[2 * n + 1]);
    }
  }

  // `change` takes a half, a key and its score.
  template <class Change>
  METHOD void ForEachScore(Change change) {
    UNROLL for (int i = 0; i < kKeys / 2; ++i) change(i / 2 % 2, i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2, scores[i / 4][i % 4]);
  }

  METHOD void Rescale(int half, f32 new_largest) {
    const f32 shrink = quick_exp(largest[half] - base_of(new_largest));
    largest[half] = new_largest;
    totals[half] *= shrink;
    UNROLL for (int i = 0; i < kValueWidth / 4; ++i) sums[i / 2][2 * half + i % 2] *= shrink;
  }

  METHOD void Weigh() {
    f32 most[2] = {largest[0], largest[1]};
    ForEachScore([&](int half, int, f32& score) { most[half] = fmaxf(most[half], score); });
    UNROLL for (int half = 0; half < 2; ++half) Rescale(half, largest_among<4>(most[half]));
    ForEachScore([&](int half, int, f32& score) { totals[half] += score = quick_exp(score - base_of(largest[half])); });
    // Two fragments of scores lie as one left operand does.
    UNROLL for (int i = 0; i < kKeys / 4; ++i) weights[i / 4][i % 4] = paired<kFormat>(scores[i / 2][i % 2 * 2], scores[i / 2][i % 2 * 2 + 1]);
  }

  // 16 columns from 16 * j on, of 16 values from 16 * s on.
  METHOD void Add(const u32 (&values)[4], int j, int s) {
    UNROLL for (int n = 0; n < 2; ++n) multiply_fragments<kFormat>(sums[2 * j + n], weights[s], values[2 * n], values[2 * n + 1]);
  }

  // Neighbouring lanes swap, so that each has 4 columns of one row.
  template <class Keep>
  METHOD void Finish(Keep keep) const {
    const bool odd = threadIdx.x % 2 == 1;
    const f32 both[2] = {sum_among<4>(totals[0]), sum_among<4>(totals[1])};
    UNROLL for (int j = 0; j < kValueWidth / 8; ++j) {
      Weighted result = {{}, odd ? largest[1] : largest[0], odd ? both[1] : both[0]};
      UNROLL for (int i = 0; i < 2; ++i) {
        const f32 other = __shfl_xor_sync(kWholeWarp, odd ? sums[j][i] : sums[j][2 + i], 1);
        result.sums.at[i] = odd ? other : sums[j][i];
        result.sums.at[2 + i] = odd ? sums[j][2 + i] : other;
      }
      keep(threadIdx.x % 32 / 4 + (odd ? 8 : 0), 8 * j + threadIdx.x % 4 / 2 * 4, result);
    }
  }

  // The same for warps that have the same rows, and have each seen some of the keys.
  template <class Keep>
  METHOD void FinishTogether(Keep keep) {
    constexpr int kWarps = kBlockThreads / 32;
    struct Memory {
      f32 sums[kWarps][16][40], largest[kWarps][16], totals[kWarps][16];
    };
    static_assert(sizeof(Memory) <= kSharedBytes);
    Memory& memory = *(Memory*)shared_memory;
    const int warp = threadIdx.x / 32, line = threadIdx.x % 32 / 4, member = threadIdx.x % 4;
    __syncthreads();
    UNROLL for (int half = 0; half < 2; ++half) {
      const f32 total = sum_among<4>(totals[half]);
      if (member != 0) continue;
      memory.largest[warp][line + 8 * half] = largest[half];
      memory.totals[warp][line + 8 * half] = total;
    }
    UNROLL for (int first = 0; first < kValueWidth; first += 32) {
      if (first > 0) __syncthreads();
      UNROLL for (int i = 0; i < 8; ++i) {
        const f32* const pair = &sums[first / 8 + i / 2][i % 2 * 2];
        store_wide(&memory.sums[warp][line + i % 2 * 8][i / 2 * 8 + 2 * member], Wide<f32, 2>{pair[0], pair[1]});
      }
      __syncthreads();
      const int row = threadIdx.x / 8, column = threadIdx.x % 8 * 4;
      if (row >= 16) continue;
      Weighted all = {{}, -INFINITE, 0};
      UNROLL for (int w = 0; w < kWarps; ++w) all.largest = fmaxf(all.largest, memory.largest[w][row]);
      UNROLL for (int w = 0; w < kWarps; ++w) {
        const f32 shrink = quick_exp(memory.largest[w][row] - base_of(all.largest));
        const Wide<f32> more = load_wide(&memory.sums[w][row][column]);
        all.total = fmaf(memory.totals[w][row], shrink, all.total);
        UNROLL for (int i = 0; i < 4; ++i) all.sums.at[i] = fmaf(more.at[i], shrink, all.sums.at[i]);
      }
      keep(row, first + column, all);
    }
  }

  u32 queries[kWidth / 16][4];
  f32 scores[kKeys / 8][4];
  u32 weights[kKeys / 16][4];
  f32 sums[kValueWidth / 8][4] = {};
  f32 largest[2] = {-INFINITE, -INFINITE};
  f32 totals[2] = {};
};

// Arguments are as for `attend`. Warps share the block's rows; or, if it has only 16, its keys.
template <int kRows, Format kFormat, int kWidth, int kValueWidth, bool kCausal, class Query, class Key,
          class Value, class Bias, class Keep>
  requires kHasTensorCores<kFormat>
INLINE void attend_halves(Heads size, Place place, f32 scale, Query query, Key key, Value value, Bias bias, Keep keep) {
  constexpr bool kSharesKeys = kRows == 16;
  constexpr int kKeys = kSharesKeys ? 128 : 64, kOwnKeys = kSharesKeys ? 16 : kKeys;
  constexpr int kOwnRows = kSharesKeys ? 16 : kRows / (kBlockThreads / 32), kTiles = kOwnRows / 16;
  using Queries = Operand<u16, kRows, kWidth, true>;
  using Keys = Operand<u16, kKeys, kWidth, true>;
  using Values = Operand<u16, kValueWidth, kKeys, false>;
  static_assert(Keys::kBytes + (Values::kBytes > Queries::kBytes ? Values::kBytes : Queries::kBytes) <= kSharedBytes);
  u8* const keys = shared_memory;
  u8* const values = shared_memory + Keys::kBytes;  // At first it holds the queries.
  const u32 warp = threadIdx.x / 32, own_row = kSharesKeys ? 0 : kOwnRows * warp, own_key = kSharesKeys ? 16 * warp : 0;
  const idx first_row = place.first_row + own_row;
  const idx end = end_of_keys<kCausal>(size, place, place.first_row + kRows - 1);
  const idx own_end = first_row < size.Rows() ? end_of_keys<kCausal>(size, place, first_row + kOwnRows - 1) : 0;
  const auto row_of = [&](int tile, int half) { return first_row + (idx)(threadIdx.x % 32 / 4 + 16 * tile + 8 * half); };
  const auto fetch_keys = [&](idx start) {
    return Keys::Start(keys, [=](int i, int column) { return key(place.batch, start + i, place.head, column); }, end - start, size.width);
  };

  WarpRows<kFormat, kWidth, kValueWidth, kOwnKeys> rows[kTiles];
  if (place.begin < end) {
    Queries::Start(values, [&](int i, int column) {
      return query(place.batch, query_of(size, place.first_row + i), place.QueryHead(size, place.first_row + i), column);
    }, size.Rows() - place.first_row, size.width).Copy().Put();
    fetch_keys(place.begin).Copy().Put();
    commit_copies();
    await_copies<0>();
    __syncthreads();
    UNROLL for (int t = 0; t < kTiles; ++t) {
      UNROLL for (int d = 0; d < kWidth / 16; ++d) load_fragments<Queries, false>(rows[t].queries[d], values, own_row, 0, 16 * t, 16 * d);
    }
  }
  ROLLED for (idx start = place.begin; start < end; start += kKeys) {
    const idx own_start = start + own_key;
    __syncthreads();
    const auto new_values = Values::Start(values, [=](int column, int i) { return value(place.batch, start + i, place.head, column); },
                                          size.value_width, end - start);
    new_values.Copy();
    commit_copies();
    if (own_start < own_end) {
      UNROLL for (int i = 0; i < kWidth / 16 * kOwnKeys / 16; ++i) {
        const int d = i / (kOwnKeys / 16), j = i % (kOwnKeys / 16);
        u32 fragments[4];
        load_fragments<Keys, true>(fragments, keys, own_key, 0, 16 * j, 16 * d);
        UNROLL for (auto& tile : rows) tile.Score(fragments, j, d);
      }
      UNROLL for (int t = 0; t < kTiles; ++t) {
        rows[t].ForEachScore([&](int half, int i, f32& score) {
          score = fmaf(score, scale, bias(place.batch, place.QueryHead(size, row_of(t, half)), query_of(size, row_of(t, half)), own_start + i));
        });
      }
      if (own_start + kOwnKeys > end_of_keys<kCausal>(size, place, first_row)) {
        UNROLL for (int t = 0; t < kTiles; ++t) {
          rows[t].ForEachScore([&](int half, int i, f32& score) {
            if (own_start + i >= end_of_keys<kCausal>(size, place, row_of(t, half))) score = -INFINITE;
          });
        }
      }
    }
    new_values.Put();
    await_copies<0>();
    __syncthreads();
    const auto new_keys = fetch_keys(start + kKeys);
    new_keys.Copy();
    commit_copies();
    if (own_start < own_end) {
      UNROLL for (auto& tile : rows) tile.Weigh();
      UNROLL for (int i = 0; i < kOwnKeys / 16 * kValueWidth / 16; ++i) {
        const int s = i / (kValueWidth / 16), j = i % (kValueWidth / 16);
        u32 fragments[4];
        load_fragments<Values, true>(fragments, values, 0, own_key, 16 * j, 16 * s);
        UNROLL for (auto& tile : rows) tile.Add(fragments, j, s);
      }
    }
    new_keys.Put();
    await_copies<0>();
  }

  UNROLL for (int t = 0; t < kTiles; ++t) {
    const auto keep_row = [&](int row, int column, Weighted result) { keep(size, place, first_row + 16 * t + row, column, result); };
    if constexpr (kSharesKeys) rows[t].FinishTogether(keep_row);
    else rows[t].Finish(keep_row);
  }
}

template <int kRows, Format kFormat, int kWidth, int kValueWidth, bool kCausal, class... Rest>
  requires(!kHasTensorCores<kFormat>)
INLINE void attend_halves(Heads size, Place place, Rest... rest) {
  ROLLED for (int done = 0; done < kRows && place.first_row < size.Rows(); done += kPlainRows) {
    if (done > 0) __syncthreads();
    attend<kFormat, kWidth, kValueWidth, kCausal>(size, place, rest...);
    place.first_row += kPlainRows;
  }
}
