// One row times a matrix, by one block, in a step of a persistent loop. Each
// thread has some columns and a slice of the depth, and if the matrix fits, it
// keeps those weights in registers from the first step to the last.

template <int kColumns, int kDepth, int kSlices>
struct StepProduct {
  static constexpr int kAcross = kThreads / kSlices;
  static constexpr int kOwnColumns = (kColumns + kAcross - 1) / kAcross;
  static constexpr int kOwnGroups = (kDepth + 4 * kSlices - 1) / (4 * kSlices);

  METHOD static int Slice() { return threadIdx.x % 32 / (32 / kSlices); }
  METHOD static int Column(int own) {
    return own * kAcross + threadIdx.x / 32 * (32 / kSlices) + threadIdx.x % (32 / kSlices);
  }
  METHOD static int Depth(int group) { return (group * kSlices + Slice()) * 4; }

  template <class Right>
  METHOD static f32 Weight(Right right, int own, int group, int i) {
    const f32 weight = right(Depth(group) + i, Column(own));
    return Depth(group) + i < kDepth ? weight : 0;
  }

  template <class Right>
  METHOD void Keep(Right right) {
    UNROLL for (int own = 0; own < kOwnColumns; ++own) {
      UNROLL for (int k = 0; k < 4 * kOwnGroups; ++k) kept[own][k] = Weight(right, own, k / 4, k % 4);
    }
  }

  template <class Left, class Finish>
  METHOD void Run(Left left, Finish finish) const {
    Multiply<kOwnGroups>(left, [&](int own, int group, int i) { return kept[own][4 * group + i]; }, finish);
  }

  template <class Left, class Right, class Finish>
  METHOD static void Stream(Left left, Right right, Finish finish) {
    Multiply<2>(left, [&](int own, int group, int i) { return Weight(right, own, group, i); }, finish);
  }

  // A barrier must come before the next product.
  template <int kUnrolled, class Left, class WeightOf, class Finish>
  METHOD static void Multiply(Left left, WeightOf weight, Finish finish) {
    __shared__ __align__(16) f32 row[4 * kSlices * kOwnGroups];
    for (int k = threadIdx.x; k < 4 * kSlices * kOwnGroups; k += kThreads) row[k] = k < kDepth ? left(k) : 0;
    __syncthreads();
    // Two chains halve the wait for each multiplication's result.
    f32 chains[kOwnColumns][2] = {};
#pragma unroll kUnrolled
    for (int group = 0; group < kOwnGroups; ++group) {
      const Wide<f32> x = load_wide(&row[Depth(group)]);
      UNROLL for (int own = 0; own < kOwnColumns; ++own) {
        UNROLL for (int i = 0; i < 4; ++i) {
          chains[own][i % 2] = fmaf(x.at[i], weight(own, group, i), chains[own][i % 2]);
        }
      }
    }
    // The slices add up their sums, and then finish a column each.
    f32 mine = 0;
    UNROLL for (int own = 0; own < kOwnColumns; ++own) {
      f32 sum = chains[own][0] + chains[own][1];
      UNROLL for (int by = 16; by >= 32 / kSlices; by /= 2) sum += __shfl_xor_sync(kWholeWarp, sum, by);
      if (own % kSlices == Slice()) mine = sum;
      if (own % kSlices != kSlices - 1 && own != kOwnColumns - 1) continue;
      const int column = Column(own - own % kSlices + Slice());
      if (column < kColumns) finish(column, mine);
    }
  }

  f32 kept[kOwnColumns][4 * kOwnGroups];
};
