#include "runtime/half.h"

#include <cstdint>
#include <cstring>

namespace ingot {
namespace {

constexpr uint32_t kFloatInfinity = 0x7f800000;
// The difference of the two exponent biases, in a float's exponent field.
constexpr uint32_t kRebias = (127 - 15) << 23;

uint32_t BitsOf(float value) {
  uint32_t bits = 0;
  std::memcpy(&bits, &value, sizeof(bits));
  return bits;
}

float FloatOf(uint32_t bits) {
  float value = 0;
  std::memcpy(&value, &bits, sizeof(value));
  return value;
}

uint32_t ShiftToNearestEven(uint32_t bits, uint32_t shift) {
  const uint32_t odd = (bits >> shift) & 1;
  return (bits + (1U << (shift - 1)) - 1 + odd) >> shift;
}

uint32_t HalfMagnitude(uint32_t magnitude) {
  if (magnitude > kFloatInfinity) return 0x7e00;
  const uint32_t exponent = magnitude >> 23;
  if (exponent >= 127 + 16) return 0x7c00;
  if (exponent >= 127 - 14) return ShiftToNearestEven(magnitude - kRebias, 13);
  if (exponent < 127 - 25) return 0;
  return ShiftToNearestEven((magnitude & 0x7fffff) | 0x800000, 126 - exponent);
}

}  // namespace

Half Half::FromFloat(float value) {
  const uint32_t bits = BitsOf(value);
  const uint32_t sign = (bits >> 16) & 0x8000;
  return {static_cast<uint16_t>(sign | HalfMagnitude(bits & 0x7fffffff))};
}

float Half::ToFloat() const {
  const uint32_t sign = (bits & 0x8000U) << 16;
  const uint32_t magnitude = bits & 0x7fffU;
  if (magnitude >= 0x7c00) {
    return FloatOf(sign | kFloatInfinity | (magnitude << 13));
  }
  if (magnitude >= 0x400) return FloatOf(sign | ((magnitude << 13) + kRebias));
  return FloatOf(sign | BitsOf(static_cast<float>(magnitude) * 0x1p-24F));
}

BFloat16 BFloat16::FromFloat(float value) {
  const uint32_t bits = BitsOf(value);
  if ((bits & 0x7fffffff) > kFloatInfinity) return {0x7fc0};
  return {static_cast<uint16_t>(ShiftToNearestEven(bits, 16))};
}

float BFloat16::ToFloat() const { return FloatOf(uint32_t{bits} << 16); }

}  // namespace ingot
