// How much memory a tensor takes.

#ifndef INGOT_RUNTIME_BYTE_SIZE_H_
#define INGOT_RUNTIME_BYTE_SIZE_H_

#include <cstdint>
#include <optional>

#include "runtime/dtype.h"
#include "runtime/shape.h"

namespace ingot {

// The bytes of a row-major tensor. Nothing if a size is negative, or if the
// product of those that are not 0 overflows.
inline std::optional<int64_t> ByteSize(DType dtype, const Shape& shape) {
  if (!shape.valid()) return std::nullopt;
  int64_t bytes = DTypeBytes(dtype);
  bool empty = false;
  for (const int64_t size : shape) {
    if (size == 0) {
      empty = true;
    } else if (size < 0 || __builtin_mul_overflow(bytes, size, &bytes)) {
      return std::nullopt;
    }
  }
  return empty ? 0 : bytes;
}

}  // namespace ingot

#endif  // INGOT_RUNTIME_BYTE_SIZE_H_
