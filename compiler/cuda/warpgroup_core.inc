// The core of sm_90's own code. Each group of four warps has the tensor cores multiply 64 rows
// straight from the slabs, whose layout is one of the hardware's "swizzles", and goes on meanwhile.

#define FIRST_32 \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15" \
  ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define FIRST_64 FIRST_32 \
  ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47" \
  ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define FIRST_128 FIRST_64 \
  ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79" \
  ", %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95" \
  ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111" \
  ", %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define SUMS_4(i) "+f"(sums_[i]), "+f"(sums_[i + 1]), "+f"(sums_[i + 2]), "+f"(sums_[i + 3])
#define SUMS_16(i) SUMS_4(i), SUMS_4(i + 4), SUMS_4(i + 8), SUMS_4(i + 12)
#define SUMS_32(i) SUMS_16(i), SUMS_16(i + 16)
#define SUMS_64(i) SUMS_32(i), SUMS_32(i + 32)
#define SUMS_128(i) SUMS_64(i), SUMS_64(i + 64)
#define WGMMA_OF(type, columns, count, rest)                                                        \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32." type "." type " {" FIRST_##count "}, " rest ";" \
               : SUMS_##count(0) : "l"(a), "l"(b), "n"((int)!Left::kAlongDepth), "n"((int)!Right::kAlongDepth))
#define WGMMA(columns, count, rest)                                                \
  if constexpr (Tile::kColumns == columns && kFormat == Format::kF16) WGMMA_OF("f16", columns, count, rest); \
  if constexpr (Tile::kColumns == columns && kFormat == Format::kBf16) WGMMA_OF("bf16", columns, count, rest)

template <class Tile, Format kFormat>
constexpr bool kSuitsWarpgroups =
    kHasWarpgroups && kFormat != Format::kF32 && Tile::kRows == 128 && Tile::kColumns >= 64 && Tile::kDepth >= 64;

template <class Tile, Format kFormat, class Left, class Right>
class WarpgroupCore {
 public:
  static constexpr int kSlices = 1;
  static constexpr bool kWorksInBackground = true;

  // Shows this thread's writes to the tensor cores. A barrier must follow.
  METHOD static void Publish() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

  METHOD void Multiply(const u8* left, const u8* right) {
    Pin();
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
    UNROLL for (int depth = 0; depth < Tile::kDepth; depth += 16) {
      const u64 a = Describe<Left>(left + Left::At(64, 0) * group_, depth), b = Describe<Right>(right, depth);
      WGMMA(64, 32, "%32, %33, 1, 1, 1, %34, %35");
      WGMMA(128, 64, "%64, %65, 1, 1, 1, %66, %67");
      WGMMA(256, 128, "%128, %129, 1, 1, 1, %130, %131");
    }
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  }

  // Until at most so many calls of Multiply are under way.
  template <int kCalls>
  METHOD void Await() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kCalls) : "memory");
    Pin();
  }

  template <class Keep>
  METHOD void Spill(Keep keep) const {
    UNROLL for (int j = 0; j < Tile::kColumns / 8; ++j) spill_fragment(keep, 0, threadIdx.x / 32 * 16, 8 * j, &sums_[4 * j]);
  }

 private:
  // In units of 16 bytes: the start, the step between bands, and that between groups of 8 lines.
  template <class Operand>
  METHOD static u64 Describe(const u8* slab, int depth) {
    constexpr u64 kSwizzle = Operand::kBand == 8 ? 1 : 3;  // Of 128 bytes, or of 32.
    const u32 start = (shared_address(slab) & 0x3FFFF) / 16 + Operand::At(0, depth) / 16;
    return (start | Operand::kLines * Operand::kBand << 16) | (u64)(8 * Operand::kBand) << 32 | kSwizzle << 62;
  }

  // Keeps the compiler from moving uses of the sums across a fence or a wait.
  METHOD void Pin() {
    UNROLL for (f32& sum : sums_) asm volatile("" : "+f"(sum)::"memory");
  }

  // The shuffle tells the assembler that a warp's lanes agree.
  const u32 group_ = __shfl_sync(kWholeWarp, threadIdx.x / 128, 0);
  f32 sums_[Tile::kColumns / 2] = {};
};
