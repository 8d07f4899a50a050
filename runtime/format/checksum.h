// XXH64 with seed 0.

#ifndef INGOT_RUNTIME_FORMAT_CHECKSUM_H_
#define INGOT_RUNTIME_FORMAT_CHECKSUM_H_

#include <cstdint>
#include <memory>
#include <string_view>

namespace ingot::format {

class Checksummer {
 public:
  Checksummer();
  ~Checksummer();

  void Add(std::string_view bytes);
  uint64_t Finish() const;

 private:
  // Keeps xxhash.h from users, who may have a version of their own.
  struct State;
  const std::unique_ptr<State> state_;
};

uint64_t Checksum(std::string_view bytes);

}  // namespace ingot::format

#endif  // INGOT_RUNTIME_FORMAT_CHECKSUM_H_
