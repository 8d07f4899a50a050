#include "runtime/shape.h"

#include <string>

namespace ingot {

std::string Shape::ToString() const {
  if (!valid_) return "[more than 16 axes]";
  std::string text = "[";
  for (const int64_t size : *this) {
    if (text.size() > 1) text += ", ";
    text += std::to_string(size);
  }
  return text + "]";
}

std::string TypeText(DType dtype, const Shape& shape) {
  return std::string(DTypeName(dtype)) + shape.ToString();
}

}  // namespace ingot
