// Memory mappings.

#ifndef INGOT_RUNTIME_MAPPING_H_
#define INGOT_RUNTIME_MAPPING_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "runtime/status.h"

namespace ingot::internal {

// Bytes that start on a page. Moving it does not move them.
class Mapping {
 public:
  Mapping() = default;
  Mapping(Mapping&& other) noexcept { *this = std::move(other); }
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Mapping();

  // Shows later writes to the file, and faults if that is truncated.
  static Result<Mapping> OfFile(const std::string& path);
  // A copy, which no later write reaches. Fails if the file changes meanwhile.
  static Result<Mapping> CopyOfFile(const std::string& path);
  // A copy, so that it also works for a file on a `noexec` mount.
  static Result<Mapping> OfCode(std::string_view code);
  // The one kind that may be written. Its pages take no memory until they are.
  static Result<Mapping> OfZeros(size_t size);

  std::byte* data() const { return static_cast<std::byte*>(data_); }
  std::string_view bytes() const {
    return {static_cast<const char*>(data_), size_};
  }

  // Gives the system the pages that lie wholly in `part`. A copy then reads as
  // zeros there. Does nothing for memory outside the mapping.
  void Evict(const void* part, size_t size) const;
  // Makes a part of an OfZeros mapping zero again, and gives back its pages.
  static void Clear(std::byte* part, size_t size);

 private:
  Mapping(void* data, size_t size) : data_(data), size_(size) {}

  void* data_ = nullptr;
  size_t size_ = 0;
};

// Asks the system to map these bytes' pages now, which it may decline.
void Populate(const void* bytes, size_t size);

// Gives back the memory of bytes that are all zero, wherever they are. They
// still read as zero. Returns whether they are.
bool EvictIfZero(const void* bytes, size_t size);

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_MAPPING_H_
