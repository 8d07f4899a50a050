#include "tools/cli/output_error.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "runtime/format/little_endian.h"
#include "runtime/half.h"

namespace ingot::cli {
namespace {

using format::LoadLittle;

double FloatAt(DType dtype, const std::byte* element) {
  switch (dtype) {
    case DType::kF64:
      return LoadLittle<double>(element);
    case DType::kF16:
      return LoadLittle<Half>(element).ToFloat();
    case DType::kBF16:
      return LoadLittle<BFloat16>(element).ToFloat();
    default:
      return LoadLittle<float>(element);
  }
}

OutputError OfIntegers(const AnyTensor& found, const AnyTensor& expected) {
  const int64_t width = DTypeBytes(found.dtype());
  const auto bytes = static_cast<int64_t>(found.byte_size());
  double differing = 0;
  for (int64_t at = 0; at < bytes; at += width) {
    if (std::memcmp(found.bytes() + at, expected.bytes() + at, width) != 0) {
      differing += static_cast<double>(width) / static_cast<double>(bytes);
    }
  }
  return {.relative = differing, .counts_elements = true};
}

}  // namespace

OutputError MeasureError(const AnyTensor& found, const AnyTensor& expected) {
  const DType dtype = found.dtype();
  if (dtype != expected.dtype() || !(found.shape() == expected.shape())) {
    return {.relative = 1, .counts_elements = true};
  }
  if (dtype != DType::kF32 && dtype != DType::kF64 && dtype != DType::kF16 &&
      dtype != DType::kBF16) {
    return OfIntegers(found, expected);
  }
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  OutputError error;
  double distance = 0;
  double product = 0;
  double found_length = 0;
  double expected_length = 0;
  const auto bytes = static_cast<int64_t>(found.byte_size());
  for (int64_t at = 0; at < bytes; at += DTypeBytes(dtype)) {
    const double x = FloatAt(dtype, found.bytes() + at);
    const double y = FloatAt(dtype, expected.bytes() + at);
    if (!std::isfinite(x) || !std::isfinite(y)) {
      if (x == y || (std::isnan(x) && std::isnan(y))) continue;
      return {.relative = kInfinity, .largest = kInfinity, .cosine = 0};
    }
    error.largest = std::max(error.largest, std::abs(x - y));
    distance += (x - y) * (x - y);
    product += x * y;
    found_length += x * x;
    expected_length += y * y;
  }
  if (distance == 0) return error;
  error.relative = std::sqrt(distance / expected_length);
  error.cosine =
      product == 0 ? 0 : product / std::sqrt(found_length * expected_length);
  return error;
}

}  // namespace ingot::cli
