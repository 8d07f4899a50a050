// What the kernels that multiply matrices share.

// Only a typedef can lower the alignment.
typedef f32 Vector __attribute__((ext_vector_type(16), aligned(4)));
constexpr i64 kLanes = 16;
constexpr i64 kStripPanels = Tile::kColumns / kLanes;

// How many Vectors the registers hold as sums, with room left for operands.
#if defined(__AVX512F__)
constexpr int kAccumulators = 24;
#elif defined(__AVX2__) || defined(__aarch64__)
constexpr int kAccumulators = 6;
#else
constexpr int kAccumulators = 3;
#endif
constexpr int kTileRows = kAccumulators < 6 ? kAccumulators : 6;

// c = a * b, or c += a * b. Rows of `c` are Tile::kColumns apart. Each sum runs
// in order of k, so it does not depend on how the work is divided.
struct Block {
  const f32* a;
  i64 a_row;
  i64 a_step;  // Along k.
  const f32* b;
  i64 b_panel;  // Between groups of 16 columns.
  i64 b_step;
  f32* c;
  i64 depth;
  bool accumulate;
  // Memory to fetch meanwhile, `ahead_step` bytes for each k of each tile.
  const char* ahead;
  i64 ahead_step;
  // Unless it is 0, a row of `a` has this many runs of `depth` terms, which start at these offsets.
  i64 runs;
  const i64* run_starts;
};

// The `multiply` kernel: any number of rows, by up to four panels.
using Multiply = void (*)(const Block& block, i64 rows, i64 panels);

struct Epilogue {
  void (*run)(const i64* args, const Context* context, Tile tile);
  i64 args[];
};

// Walks along evenly spaced rows with few registers. Left to itself, the compiler
// would work out each row's address from the one before.
template <int kRows>
struct RowWalker {
  METHOD RowWalker(const f32* first, i64 row) : one(row), three(3 * row) {
#pragma unroll
    for (int i = 0; i < kRows; i += 4) bases[i / 4] = first + i * row;
    asm("" : "+r"(three));
  }
  METHOD const f32* At(int i) const { return bases[i / 4] + (i % 4 == 3 ? three : i % 4 * one); }
  METHOD void Advance(i64 step) {
#pragma unroll
    for (const f32*& base : bases) asm("" : "+r"(base += step));
  }

  const f32* bases[(kRows + 3) / 4];
  i64 one;
  i64 three;
};

INLINE i64 ceil_div(i64 a, i64 b) { return (u64)(a + b - 1) / (u64)b; }

INLINE i64 panels_in(i64 strip, i64 columns) {
  return index_min(ceil_div(columns, kLanes) - strip * kStripPanels, kStripPanels);
}

// Takes the line from any other core that has it, which a plain fetch would leave to the store.
INLINE void fetch_to_write(const f32* line) {
#ifdef __AVX2__
  asm volatile("prefetchw %0" : : "m"(*line));
#else
  __builtin_prefetch(line, 1);
#endif
}

// Starts to fetch the memory that an epilogue will write, so that its stores do not wait.
INLINE void fetch_result(const f32* result, i64 columns, const Tile& tile) {
  if (result == nullptr) return;
#pragma nounroll
  for (i64 i = tile.row; i < tile.row_end; ++i) {
#pragma nounroll
    for (i64 j = tile.column; j < tile.column_end; j += kLanes) fetch_to_write(result + i * columns + j);
  }
}

// Some rows by up to 64 columns.
struct Strip {
  const f32* a;
  i64 a_row;
  i64 rows;
  const f32* b;
  i64 b_panel;
  i64 panels;
  i64 depth;
  // The next strip's `b`. Fetching it evenly through this one hides the wait
  // for weights that are not in the cache.
  const f32* next;
};

// Sums of this many terms are added together, which limits rounding error.
constexpr i64 kLongestSum = 512;

INLINE void multiply_strip(Multiply multiply, const Strip& s, f32* sums) {
  const i64 tiles = ceil_div(s.rows, kTileRows);
  const i64 step = tiles == 1 ? 0 : ceil_div(4 * Tile::kColumns, tiles);
  const char* next = (const char*)(step == 0 ? s.a : s.next);
  i64 k = 0;
  do {
    multiply({.a = s.a + k,
              .a_row = s.a_row,
              .a_step = 1,
              .b = s.b + k * kLanes,
              .b_panel = s.b_panel,
              .b_step = kLanes,
              .c = sums,
              .depth = index_min(kLongestSum, s.depth - k),
              .accumulate = k > 0,
              .ahead = next + k * tiles * step,
              .ahead_step = step},
             s.rows, s.panels);
    k += kLongestSum;
  } while (k < s.depth);
}

// A Strip of any element types, so its strides count bytes.
struct AnyStrip {
  const char* a;
  i64 a_row;
  i64 rows;
  const char* b;
  i64 b_panel;
  i64 panels;
  i64 depth;
  const char* next;
  const char* scales;
  i64 scales_panel;
  // Of the whole product. A kernel's choices follow it and not `rows`, so they
  // do not depend on the threads.
  i64 all_rows;
};

// A kernel for a right operand that is narrower than f32.
using MultiplyNarrow = void (*)(const AnyStrip& strip, Multiply multiply, f32* sums);

INLINE void multiply_any_strip(MultiplyNarrow narrow, Multiply multiply, const AnyStrip& s, f32* sums) {
  if (narrow != nullptr) return narrow(s, multiply, sums);
  multiply_strip(multiply,
                 {(const f32*)s.a, s.a_row >> 2, s.rows, (const f32*)s.b, s.b_panel >> 2, s.panels,
                  s.depth, (const f32*)s.next},
                 sums);
}

constexpr i64 kFewestOwnRows = 48;

// Cuts rows into blocks of at most `most_rows`. Threads that keep to their own
// rows, kernel after kernel, pass nothing between their caches. That is best
// unless a few rows would then have to pay for reading all the weights.
struct RowBlocks {
  METHOD RowBlocks(i64 all_rows, i64 most_rows, i64 strips, i64 threads) {
    count = ceil_div(all_rows, most_rows);
    if (all_rows >= kFewestOwnRows * threads) {
      count = ceil_div(count, threads) * threads;
    } else if (strips < 8 * threads) {
      count = EvenestCount(all_rows, count, strips, threads);
    }
    rows = ceil_div(all_rows, count);
    // Many blocks share out well enough without ragged tiles.
    if (count >= 8 * threads && rows > 2 * kTileRows) rows = index_min(ceil_div(rows, 12) * 12, most_rows);
    count = ceil_div(all_rows, rows);
  }

  // The count that leaves the busiest thread least to do, when threads share both blocks and strips.
  static METHOD i64 EvenestCount(i64 all_rows, i64 fewest, i64 strips, i64 threads) {
    constexpr i64 kRowsWorthOfWeights = 4;  // What it costs a block to read its strip.
    const i64 most = index_min(all_rows / kRowsWorthOfWeights, threads);
    const auto load = [&](i64 n) {
      return ceil_div(n * strips, threads) * (ceil_div(all_rows, n) + kRowsWorthOfWeights);
    };
    i64 best = fewest;
#pragma nounroll
    for (i64 n = fewest + 1; n <= most; ++n) {
      if (load(n) < load(best)) best = n;
    }
    return best;
  }

  i64 count;
  i64 rows;
};
