// Scans and sorts in which threads share a line.

// Takes in a warp's next 32 elements, one in each lane's `own`. Returns the
// scan up to this lane, and leaves that up to the last in `running`.
template <class Accumulator>
INLINE auto scan_warp(Accumulator& running, Accumulator own) {
  UNROLL for (int by = 1; by < 32; by *= 2) {
    Accumulator earlier = shuffled(own, [=](u32 word) { return __shfl_up_sync(kWholeWarp, word, by); });
    merge(earlier, own);
    if (threadIdx.x % 32 >= by) own = earlier;
  }
  merge(running, own);
  const auto result = running.Result();
  running = shuffled(running, [](u32 word) { return __shfl_sync(kWholeWarp, word, 31); });
  return result;
}

// The sums of `own` over a block's earlier threads, and over all of them.
struct BlockSums {
  idx earlier, all;
};
INLINE BlockSums sum_block(idx own) {
  __shared__ idx warps[32];
  idx upto = own;
  UNROLL for (int by = 1; by < 32; by *= 2) {
    const idx other = shuffled(upto, [=](u32 word) { return __shfl_up_sync(kWholeWarp, word, by); });
    if (threadIdx.x % 32 >= by) upto += other;
  }
  if (threadIdx.x % 32 == 31) warps[threadIdx.x / 32] = upto;
  __syncthreads();
  BlockSums sums = {upto - own, 0};
  for (int i = 0; i < blockDim.x / 32; ++i) {
    if (i < threadIdx.x / 32) sums.earlier += warps[i];
    sums.all += warps[i];
  }
  __syncthreads();
  return sums;
}

// Writes the positions of the `kept` first elements, in any order. It finds the
// rank and position of the next one a bit at a time, by counting those before.
template <bool kDescending, class T>
INLINE void select_block(const T* keys, i64* order, idx count, idx kept, idx stride) {
  using Rank = decltype(sort_rank<kDescending>(*keys));
  const auto is_before = [&](idx i, Rank rank, idx position) {
    const Rank own = sort_rank<kDescending>(keys[i * stride]);
    return own < rank || (own == rank && i < position);
  };
  Rank rank = 0;
  idx position = 0;
  BlockSums found = {0, 0};
  const auto try_bound = [&](Rank next_rank, idx next_position) {
    idx own = 0;
    for (idx i = threadIdx.x; i < count; i += blockDim.x) own += is_before(i, next_rank, next_position);
    const BlockSums sums = sum_block(own);
    if (sums.all > kept) return;
    rank = next_rank;
    position = next_position;
    found = sums;
  };
  for (Rank bit = ~(~(Rank)0 >> 1); bit != 0 && kept != found.all; bit /= 2) try_bound(rank | bit, 0);
  idx bit = 1;
  while (bit <= count / 2) bit *= 2;
  for (; bit != 0 && kept != found.all; bit /= 2) try_bound(rank, position | bit);
  for (idx i = threadIdx.x; i < count; i += blockDim.x) {
    if (is_before(i, rank, position)) order[found.earlier++ * stride] = i;
  }
}

// A block's bitonic sort of the `kept` first elements. Every comparison puts the
// earlier element first, so the missing ones up to a power of two never have to move.
template <bool kDescending, class T>
INLINE void argsort_block(const T* keys, i64* order, idx count, idx kept, idx stride) {
  const auto before = [&](idx i, idx j) {
    const T a = keys[(kDescending ? j : i) * stride];
    const T b = keys[(kDescending ? i : j) * stride];
    if (a == b || (a != a && b != b)) return i < j;
    return a < b || b != b;
  };
  if (kept < count && count <= blockDim.x) {
    // A short line needs no barrier: each thread counts its element's place.
    if (threadIdx.x >= count) return;
    idx place = 0;
    for (idx i = 0; i < count && place < kept; ++i) place += before(i, threadIdx.x);
    if (place < kept) order[place * stride] = threadIdx.x;
    return;
  }
  if (kept < count) {
    select_block<kDescending>(keys, order, count, kept, stride);
    count = kept;
  } else {
    for (idx i = threadIdx.x; i < count; i += blockDim.x) order[i * stride] = i;
  }
  for (idx half = 1; half < count; half *= 2) {
    for (idx gap = half; gap > 0; gap /= 2) {
      __syncthreads();
      for (idx pair = threadIdx.x;; pair += blockDim.x) {
        const idx low = 2 * pair - (pair & (gap - 1));
        if (low >= count) break;
        const idx high = low ^ (gap == half ? 2 * half - 1 : gap);
        if (high >= count) continue;
        const i64 first = order[low * stride];
        const i64 second = order[high * stride];
        if (!before(second, first)) continue;
        order[low * stride] = second;
        order[high * stride] = first;
      }
    }
  }
}
