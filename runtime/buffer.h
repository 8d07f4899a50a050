// Host memory that grows.

#ifndef INGOT_RUNTIME_BUFFER_H_
#define INGOT_RUNTIME_BUFFER_H_

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <utility>

#include "status.h"
#include "vocabulary.h"

namespace ingot {
namespace internal {

// Uninitialised bytes, aligned to 64.
class Buffer {
 public:
  Buffer() = default;
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    Buffer(std::move(other)).swap(*this);
    return *this;
  }
  ~Buffer() { std::free(data_); }

  // Makes room for `bytes`. Growing drops the contents. After success data() is
  // not null, even for 0 bytes; after failure nothing has changed.
  Status Reserve(int64_t bytes) {
    if (data_ != nullptr && bytes <= capacity_) return {};
    return Grow(bytes);
  }

  // Drops the contents, and gives the system those pages that are quick to get
  // back.
  void Discard();

  Byte* data() const { return static_cast<Byte*>(data_); }
  int64_t capacity() const { return capacity_; }

  void swap(Buffer& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(capacity_, other.capacity_);
  }

 private:
  Status Grow(int64_t bytes);

  void* data_ = nullptr;
  int64_t capacity_ = 0;
};

}  // namespace internal
}  // namespace ingot

#endif  // INGOT_RUNTIME_BUFFER_H_
