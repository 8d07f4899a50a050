// Quantised weights. Element (n, k) is exactly its code times its scale, and
// the weight's own type can hold that product. docs/file-format.md has the
// layout.

#ifndef INGOT_RUNTIME_FORMAT_QUANTIZATION_H_
#define INGOT_RUNTIME_FORMAT_QUANTIZATION_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "runtime/format/description.h"

namespace ingot::format {

// With int4, so many neighbours along k share a scale, and so many an i32.
inline constexpr int64_t kInt4Group = 32;
inline constexpr int64_t kInt4Word = 8;

// As users write it. Empty for kNone.
std::string_view NameOf(Quantization quantization);
// The form that was asked for. Beside int4, some weights may be int8.
Quantization QuantizationOf(const Description& description);

// What stands for `depth` elements of each column: rows of codes and of scales.
struct QuantizedColumn {
  QuantizedColumn(Quantization quantization, int64_t depth);

  int64_t CodeBytes() const { return codes * DTypeBytes(code_type); }
  int64_t ScaleBytes() const { return scales * DTypeBytes(scale_type); }
  // In bytes, from the first code of a weight of so many columns.
  int64_t ScalesOffset(int64_t columns) const;

  DType code_type;
  DType scale_type;
  int64_t codes;
  int64_t scales;
};

// `values` is one panel of finite numbers, [depth, 16], that the weight's type
// can hold. Values that already are codes times scales stay as they are.
void QuantizePanel(const Weight& weight, const float* values, int64_t depth,
                   std::byte* codes, std::byte* scales);

void DequantizePanel(const Weight& weight, const std::byte* codes,
                     const std::byte* scales, int64_t depth, float* values);

}  // namespace ingot::format

#endif  // INGOT_RUNTIME_FORMAT_QUANTIZATION_H_
