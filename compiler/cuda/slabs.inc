// Operands on their way from global to shared memory, 16 bytes (a chunk) at a time.

using u16 = unsigned short;
enum class Format { kF32, kF16, kBf16 };

template <Format kFormat, class T>
INLINE f32 widened(T x) {
  if constexpr (kFormat == Format::kF16) return from_f16(x);
  else if constexpr (kFormat == Format::kBf16) return from_bf16(x);
  else return x;
}

// A reader gives 4 neighbours, or else says where a whole chunk of them lies.
template <class T>
struct Located {
  const T* first;  // Never out of bounds.
  bool is_inside;  // Else the chunk is padding, of zeros.
};
template <class T>
constexpr bool kIsLocated = false;
template <class T>
constexpr bool kIsLocated<Located<T>> = true;

extern __shared__ __align__(1024) u8 shared_memory[];
INLINE u32 shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

constexpr bool kCopiesInBackground = __CUDA_ARCH__ >= 800;

// Ends a group of this thread's copies.
INLINE void commit_copies() {
  if constexpr (kCopiesInBackground) asm volatile("cp.async.commit_group;" ::: "memory");
}
// Until at most so many groups are under way. Other threads also need a barrier.
template <int kGroups>
INLINE void await_copies() {
  if constexpr (kCopiesInBackground) asm volatile("cp.async.wait_group %0;" ::"n"(kGroups) : "memory");
}

// A matrix in shared memory. Its lines are cut into bands of up to 128 bytes, in which chunks
// change places by their line, so that reading down a column meets every bank once. With
// kTwist = 2, the same holds for two chunks of four lines.
template <class Element, int kLineCount, int kLength, int kTwist, int kWidestBand>
struct Slab {
  using T = Element;
  static constexpr int kLines = kLineCount;
  static constexpr int kChunk = 16 / sizeof(T);
  static constexpr int kChunks = kLength / kChunk;
  static constexpr int kBand = kChunks % kWidestBand == 0 ? kWidestBand : kChunks & -kChunks;
  static constexpr int kBytes = kLines * kChunks * 16;

  METHOD static u32 Offset(u32 line, u32 element) {
    const u32 chunk = element / kChunk;
    const u32 moved = chunk % kBand ^ line / (8 / kBand) * kTwist % kBand;
    return (chunk / kBand * kLines + line) * kBand * 16 + moved * 16 + element % kChunk * sizeof(T);
  }

  // The same for a step that the compiler knows. Whole groups of 8 lines and whole bands add a
  // constant, which needs no register if the sum cannot wrap.
  METHOD static u64 Offset(u32 line, u32 element, u32 more_lines, u32 more_elements) {
    const u32 lines = more_lines % 8, elements = more_elements % (kBand * kChunk);
    return (u64)Offset(line + lines, element + elements) + Offset(more_lines - lines, more_elements - elements);
  }
};

// A thread's share of a slab. Chunks that cannot be copied in the background are loaded by the
// constructor, and wait in registers until Put. The slab must be free from Copy on.
template <class Slab, class Read>
class Fetch {
 public:
  // `read` takes a line and an element. What lies past `lines` or `length` becomes 0.
  METHOD Fetch(Slab, u8* slab, Read read, idx lines, idx length) : slab_(slab), read_(read), lines_(lines), length_(length) {
    ForEachChunk([&](int i, int line, int first) {
      if constexpr (!kLocates) {
        UNROLL for (int j = 0; j < kGroups; ++j) groups_[i][j] = read(line, first + 4 * j);
      } else if constexpr (!kCopiesInBackground) {
        const Located<T> found = Locate(line, first);
        is_inside_[i] = found.is_inside;
        // Unlike a read-only load, the assembler does not sink it past a barrier.
        u32* const words = words_[i].at;
        asm volatile("ld.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3]) : "l"(found.first));
      }
    });
  }

  METHOD const Fetch& Copy() const {
    if constexpr (kLocates && kCopiesInBackground) {
      ForEachChunk([&](int, int line, int first) {
        const Located<T> found = Locate(line, first);
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(slab_) + Slab::Offset(line, first)),
                     "l"(found.first), "r"(found.is_inside ? 16 : 0) : "memory");
      });
    }
    return *this;
  }

  METHOD void Put() const {
    ForEachChunk([&](int i, int line, int first) {
      if constexpr (!kLocates) {
        Wide<T, Slab::kChunk> chunk;
        UNROLL for (int j = 0; j < Slab::kChunk; ++j) {
          chunk.at[j] = line < lines_ && first + j < length_ ? groups_[i][j / 4].at[j % 4] : 0;
        }
        store_wide((T*)(slab_ + Slab::Offset(line, first)), chunk);
      } else if constexpr (!kCopiesInBackground) {
        Wide<u32> chunk;
        UNROLL for (int j = 0; j < 4; ++j) chunk.at[j] = is_inside_[i] ? words_[i].at[j] : 0;
        store_wide((u32*)(slab_ + Slab::Offset(line, first)), chunk);
      }
    });
  }

 private:
  using T = typename Slab::T;
  static constexpr bool kLocates = kIsLocated<decltype((*(Read*)nullptr)(0, 0))>;
  static constexpr int kAll = Slab::kBytes / 16;
  static constexpr int kCount = (kAll + kBlockThreads - 1) / kBlockThreads;
  static constexpr int kGroups = Slab::kChunk / 4;

  METHOD Located<T> Locate(int line, int first) const {
    const Located<T> found = read_(line, first);
    return {found.first, (bool)(found.is_inside & (line < lines_) & (first < length_))};
  }

  // Threads take chunks in the order in which they lie, so their stores never meet in a bank.
  template <class Visit>
  METHOD static void ForEachChunk(Visit visit) {
    constexpr u32 kInBand = Slab::kLines * Slab::kBand;
    UNROLL for (int i = 0; i < kCount; ++i) {
      if (kAll % kBlockThreads != 0 && i * kBlockThreads + threadIdx.x >= kAll) break;
      const u32 own = threadIdx.x % kBlockThreads;
      const u32 band = i * kBlockThreads / kInBand + own / kInBand;
      const u32 line = (i * kBlockThreads % kInBand + own % kInBand) / Slab::kBand;
      visit(i, line, (band * Slab::kBand + own % Slab::kBand) * Slab::kChunk);
    }
  }

  u8* const slab_;
  const Read read_;
  const idx lines_;
  const idx length_;
  bool is_inside_[kCount];
  Wide<u32> words_[kCount];
  Wide<T> groups_[kCount][kGroups];
};

// The slab of one operand of a product. Its outer axis is the result's rows or columns.
// Copies are quickest if 8 threads read 128 bytes in a row, so a panel of halves is a band.
template <class T, int kOuterCount, int kDepth, bool kAlong, bool kByPanels = false>
struct Operand : Slab<T, kAlong ? kOuterCount : kDepth, kAlong ? kDepth : kOuterCount,
                      !kAlong && sizeof(T) == 4 ? 2 : 1, kByPanels ? 2 : 8> {
  static constexpr int kOuter = kOuterCount;
  static constexpr bool kAlongDepth = kAlong;  // Whether neighbours in memory differ in depth.

  METHOD static u64 At(u32 outer, u32 depth, u32 more_outer = 0, u32 more_depth = 0) {
    return kAlong ? Operand::Offset(outer, depth, more_outer, more_depth) : Operand::Offset(depth, outer, more_depth, more_outer);
  }

  // `read` takes an outer position and a depth, from the slab's corner.
  template <class Read>
  METHOD static auto Start(u8* slab, Read read, idx outers, idx depths) {
    const auto by_line = [=](int line, int first) { return kAlong ? read(line, first) : read(first, line); };
    return Fetch(Operand(), slab, by_line, kAlong ? outers : depths, kAlong ? depths : outers);
  }
};
