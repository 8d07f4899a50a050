// XXH64 with seed 0, written here so that the runtime needs no library.

#ifndef RUNTIME_FORMAT_CHECKSUM_H_
#define RUNTIME_FORMAT_CHECKSUM_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace ingot::format {

class Checksummer {
 public:
  Checksummer();

  void Add(std::string_view bytes);
  uint64_t Finish() const;

 private:
  static constexpr size_t kStripe = 32;

  // Returns the bytes after the last whole stripe.
  std::string_view AddStripes(std::string_view bytes);

  std::array<uint64_t, 4> lanes_;
  std::array<char, kStripe> partial_{};
  uint64_t length_ = 0;
};

uint64_t Checksum(std::string_view bytes);

}  // namespace ingot::format

#endif  // RUNTIME_FORMAT_CHECKSUM_H_
