// Bounds-checked reading of binary data.

#ifndef INGOT_RUNTIME_WEIGHTS_CURSOR_H_
#define INGOT_RUNTIME_WEIGHTS_CURSOR_H_

#include <cstdint>
#include <string_view>

#include "runtime/format/little_endian.h"

namespace ingot::internal {

// Once a read has passed the end, all reads give nothing and ok() is false.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes, uint64_t offset = 0) : rest_(bytes) {
    Take(offset);
  }

  bool ok() const { return ok_; }
  std::string_view rest() const { return rest_; }

  std::string_view Take(uint64_t count) {
    ok_ = ok_ && count <= rest_.size();
    if (!ok_) return rest_ = {};
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  template <typename T>
  T Read() {
    const std::string_view bytes = Take(sizeof(T));
    return ok_ ? format::LoadLittle<T>(bytes.data()) : T{};
  }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_WEIGHTS_CURSOR_H_
