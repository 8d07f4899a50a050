// Wide accesses, 32-bit indices, and reductions that threads share.

#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
constexpr int kThreads = 256;
constexpr u32 kWholeWarp = 0xFFFFFFFF;

// A GPU divides 64-bit integers by a long routine.
#define NARROW       \
  template <class T> \
    requires(sizeof(T) == 4) INLINE T
NARROW index_floordiv_natural(T a, T b) { return (u32)a / (u32)(b == 0 ? 1 : b); }
NARROW index_mod_natural(T a, T b) { return (u32)a % (u32)(b == 0 ? 1 : b); }
NARROW index_floordiv(T a, T b) { return b == 0 ? a : a / b - (a % b != 0 && (a < 0) != (b < 0)); }
NARROW index_mod(T a, T b) { return b == 0 ? 0 : a - b * index_floordiv(a, b); }
NARROW index_min(T a, T b) { return a < b ? a : b; }
NARROW index_max(T a, T b) { return a > b ? a : b; }
NARROW index_eq(T a, T b) { return a == b; }
NARROW index_lt(T a, T b) { return a < b; }
NARROW index_le(T a, T b) { return a <= b; }
NARROW clamp_index(T i, T size) { return index_max(index_min(i, size - 1), 0); }

// The argument after `which` others.
template <class T, class... Rest>
INLINE T pick(int which, T first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) return first;
  else return which == 0 ? first : pick(which - 1, rest...);
}

template <class T, int kCount = 4>
struct alignas(sizeof(T) * kCount < 16 ? sizeof(T) * kCount : 16) Wide {
  T at[kCount];
};
template <int kCount = 4, class T>
INLINE Wide<T, kCount> load_wide(const T* first) {
  return *(const Wide<T, kCount>*)first;
}
template <class T, int kCount>
INLINE void store_wide(T* first, Wide<T, kCount> values) {
  *(Wide<T, kCount>*)first = values;
}

INLINE void await_prefetch() {
  if constexpr (__CUDA_ARCH__ >= 800) asm volatile("cp.async.commit_group;\ncp.async.wait_group 0;");
}

// Brings a line into the first cache, by way of a copy that nobody reads: the instruction
// `prefetch` was no gain on an H100. A thread has one at a time, and must await its last.
INLINE void prefetch(const void* address) {
  if constexpr (__CUDA_ARCH__ >= 800) {
    __shared__ u32 unread[kThreads];
    await_prefetch();
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4, 1;" ::"r"((u32)__cvta_generic_to_shared(&unread[threadIdx.x])),
                 "l"((u64)address & -4));
  }
}

// The same address, which the assembler must then keep in a register. From sm_90 on, it would
// else work it out again at each use, from a slow special register.
INLINE u8* pinned(u8* shared) {
  return (u8*)__cvta_shared_to_generic(__shfl_sync(kWholeWarp, (u32)__cvta_generic_to_shared(shared), 0));
}

// As ArgExtreme, for a thread that sees only some of the positions.
template <class T, bool kLargest>
struct SharedArgExtreme {
  T best = 0;
  i64 position = -1;
  METHOD void Add(T x, i64 i) {
    const bool ties = x == best || (x != x && best != best);
    const bool beats = ties ? i < position : x != x || (kLargest ? x > best : x < best);
    if (i >= 0 && (position < 0 || beats)) {
      best = x;
      position = i;
    }
  }
  METHOD i64 Result() const { return position < 0 ? 0 : position; }
};

template <class T, class W>
INLINE void merge(Sum<T, W>& a, Sum<T, W> b) { a.total += b.total; }
template <class T, class W>
INLINE void merge(Product<T, W>& a, Product<T, W> b) { a.total *= b.total; }
template <class T, bool kLargest>
INLINE void merge(Extreme<T, kLargest>& a, Extreme<T, kLargest> b) { a.Add(b.Result()); }
template <class T, bool kLargest>
INLINE void merge(SharedArgExtreme<T, kLargest>& a, SharedArgExtreme<T, kLargest> b) {
  a.Add(b.best, b.position);
}

// Another lane's `value`; `exchange` shuffles one word.
template <class T, class Exchange>
INLINE T shuffled(T value, Exchange exchange) {
  u32 words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof(T));
  UNROLL for (u32& word : words) word = exchange(word);
  memcpy(&value, words, sizeof(T));
  return value;
}

// Gives each of kGroup neighbouring threads the merger of their accumulators.
// A group is at most a warp, or else the block.
template <int kGroup, class Accumulator>
INLINE void share(Accumulator& own) {
  UNROLL for (int by = (kGroup < 32 ? kGroup : 32) / 2; by > 0; by /= 2) {
    merge(own, shuffled(own, [=](u32 word) { return __shfl_xor_sync(kWholeWarp, word, by); }));
  }
  if constexpr (kGroup > 32) {
    __shared__ __align__(8) u8 memory[kGroup / 32 * sizeof(Accumulator)];
    Accumulator* const warps = (Accumulator*)memory;
    if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = own;
    __syncthreads();
    own = warps[0];
    UNROLL for (int i = 1; i < kGroup / 32; ++i) merge(own, warps[i]);
    __syncthreads();
  }
}
