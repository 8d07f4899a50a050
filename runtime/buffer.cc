#include "runtime/buffer.h"

#include <sys/mman.h>

#include <algorithm>
#include <string>

namespace ingot::internal {
namespace {

constexpr size_t kAlignment = 64;
constexpr size_t kHugePage = size_t{2} << 20;

// Huge pages save a large buffer most of its page faults and TLB misses.
void AdviseHugePages(std::byte* data, size_t bytes) {
  if (bytes < 2 * kHugePage) return;
  const size_t skip = -reinterpret_cast<uintptr_t>(data) % kHugePage;
  madvise(data + skip, (bytes - skip) / kHugePage * kHugePage, MADV_HUGEPAGE);
}

}  // namespace

Status Buffer::Grow(int64_t bytes) {
  const auto size = static_cast<size_t>(std::max<int64_t>(bytes, 1));
  void* memory = nullptr;
  if (posix_memalign(&memory, kAlignment, size) != 0) {
    return {StatusCode::kOutOfMemory,
            "cannot allocate " + std::to_string(bytes) + " bytes"};
  }
  std::free(data_);
  data_ = static_cast<std::byte*>(memory);
  capacity_ = static_cast<int64_t>(size);
  AdviseHugePages(data_, size);
  return {};
}

}  // namespace ingot::internal
