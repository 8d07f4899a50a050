// Element types.

#ifndef INGOT_RUNTIME_DTYPE_H_
#define INGOT_RUNTIME_DTYPE_H_

#include <array>
#include <cstddef>
#include <cstdint>

namespace ingot {

// Stored programs depend on these numbers: append, and never reorder.
enum class DType : uint8_t {
  kF32,
  kF64,
  kF16,
  kBF16,
  kI64,
  kI32,
  kI16,
  kI8,
  kU8,
  kBool,
};
constexpr int kDTypeCount = 10;

constexpr const char* DTypeName(DType dtype) {
  constexpr std::array<const char*, kDTypeCount> kNames = {
      "f32", "f64", "f16", "bf16", "i64", "i32", "i16", "i8", "u8", "bool"};
  return kNames[static_cast<size_t>(dtype)];
}

constexpr int64_t DTypeBytes(DType dtype) {
  constexpr std::array<int64_t, kDTypeCount> kBytes = {4, 8, 2, 2, 8,
                                                       4, 2, 1, 1, 1};
  return kBytes[static_cast<size_t>(dtype)];
}

}  // namespace ingot

#endif  // INGOT_RUNTIME_DTYPE_H_
