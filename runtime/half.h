// The two 16-bit floating-point types, for storage.

#ifndef INGOT_RUNTIME_HALF_H_
#define INGOT_RUNTIME_HALF_H_

#include <cstdint>

namespace ingot {

// IEEE binary16: PyTorch's float16.
struct Half {
  // Rounds to nearest, ties to even.
  static Half FromFloat(float value);
  float ToFloat() const;

  uint16_t bits;
};

struct BFloat16 {
  // Rounds to nearest, ties to even.
  static BFloat16 FromFloat(float value);
  float ToFloat() const;

  uint16_t bits;
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_HALF_H_
