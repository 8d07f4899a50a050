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

// A block's bitonic sort. Every comparison puts the earlier element first, so
// the missing elements up to a power of two never have to move.
template <bool kDescending, class T>
INLINE void argsort_block(const T* keys, i64* order, idx count, idx stride) {
  const auto before = [&](idx i, idx j) {
    const T a = keys[(kDescending ? j : i) * stride];
    const T b = keys[(kDescending ? i : j) * stride];
    if (a == b || (a != a && b != b)) return i < j;
    return a < b || b != b;
  };
  for (idx i = threadIdx.x; i < count; i += blockDim.x) order[i * stride] = i;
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
