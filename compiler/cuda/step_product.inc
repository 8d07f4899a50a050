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

  // Computes each element of the row once. A barrier must come before its next use.
  template <class Left>
  METHOD static auto Stage(Left left) {
    __shared__ __align__(16) f32 row[4 * kSlices * kOwnGroups];
    for (int k = threadIdx.x; k < 4 * kSlices * kOwnGroups; k += kThreads) row[k] = k < kDepth ? left(k) : 0;
    __syncthreads();
    return [](int k) { return load_wide(&row[k]); };
  }

  // For a row that is in shared memory already, of which `left` gives 4 neighbours.
  template <class Left>
  METHOD static auto InPlace(Left left) {
    return [=](int k) {
      Wide<f32> four = left(k);
      UNROLL for (int i = 0; i < 4; ++i) four.at[i] = k + i < kDepth ? four.at[i] : 0;
      return four;
    };
  }

  template <class Row>
  METHOD void Run(Row row) {
    Multiply<kOwnGroups>(row, [&](int own, int group, int i) { return kept[own][4 * group + i]; });
  }

  template <class Row, class Right>
  METHOD void Stream(Row row, Right right) {
    Multiply<2>(row, [&](int own, int group, int i) { return Weight(right, own, group, i); });
  }

  template <int kUnrolled, class Row, class WeightOf>
  METHOD void Multiply(Row row, WeightOf weight) {
    // Two chains halve the wait for each multiplication's result.
    f32 chains[kOwnColumns][2] = {};
#pragma unroll kUnrolled
    for (int group = 0; group < kOwnGroups; ++group) {
      const Wide<f32> x = row(Depth(group));
      UNROLL for (int own = 0; own < kOwnColumns; ++own) {
        UNROLL for (int i = 0; i < 4; ++i) {
          chains[own][i % 2] = fmaf(x.at[i], weight(own, group, i), chains[own][i % 2]);
        }
      }
    }
    // The slices add up their sums, and then keep a column each.
    UNROLL for (int own = 0; own < kOwnColumns; ++own) {
      f32 sum = chains[own][0] + chains[own][1];
      UNROLL for (int by = 16; by >= 32 / kSlices; by /= 2) sum += __shfl_xor_sync(kWholeWarp, sum, by);
      if (own % kSlices == 0 || own % kSlices == Slice()) sums[own / kSlices] = sum;
    }
  }

  // It is a step of its own, so that siblings' sums are under way together.
  template <class Epilogue>
  METHOD void Finish(Epilogue finish) const {
    UNROLL for (int own = 0; own < kOwnColumns; own += kSlices) {
      if (Column(own + Slice()) < kColumns) finish(Column(own + Slice()), sums[own / kSlices]);
    }
  }

  f32 sums[(kOwnColumns + kSlices - 1) / kSlices];
  f32 kept[kOwnColumns][4 * kOwnGroups];
};
