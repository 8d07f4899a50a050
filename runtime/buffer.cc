#include "runtime/buffer.h"

#include <sys/mman.h>

#include <algorithm>
#include <string>

namespace ingot::internal {
namespace {

constexpr size_t kAlignment = 64;
constexpr size_t kHugePage = size_t{2} << 20;

// Huge pages save a large buffer most of its page faults and TLB misses. Its
// tail keeps to small ones, or a buffer could cost twice its size.
void* Allocate(size_t bytes) {
  const bool huge = bytes >= kHugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? kHugePage : kAlignment, bytes) != 0) {
    return nullptr;
  }
  if (huge) madvise(memory, bytes - bytes % kHugePage, MADV_HUGEPAGE);
  return memory;
}

}  // namespace

void Buffer::Discard() {
  const auto bytes = static_cast<size_t>(capacity_);
  if (bytes >= kHugePage)
    madvise(data_, bytes - bytes % kHugePage, MADV_DONTNEED);
}

Status Buffer::Grow(int64_t bytes) {
  // Sizes that creep up call by call, as in decoding, must not fault in fresh
  // pages each time. Pages that stay untouched cost nothing.
  const int64_t ample = capacity_ + capacity_ / 2;
  int64_t size = std::max({bytes, ample, int64_t{1}});
  void* memory = Allocate(static_cast<size_t>(size));
  if (memory == nullptr && size > bytes) {
    size = std::max(bytes, int64_t{1});
    memory = Allocate(static_cast<size_t>(size));
  }
  if (memory == nullptr) {
    return {StatusCode::kOutOfMemory,
            "cannot allocate " + std::to_string(bytes) + " bytes"};
  }
  std::free(data_);
  data_ = memory;
  capacity_ = size;
  return {};
}

}  // namespace ingot::internal
