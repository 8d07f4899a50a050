#include "runtime/tensor.h"

#include <optional>

#include "runtime/byte_size.h"

namespace ingot {

AnyTensor& AnyTensor::operator=(AnyTensor&& other) noexcept {
  if (this == &other) return *this;
  dtype_ = other.dtype_;
  shape_ = other.shape_;
  byte_size_ = other.byte_size_;
  buffer_ = std::move(other.buffer_);
  other.Clear();
  return *this;
}

Status AnyTensor::Resize(DType dtype, const Shape& shape) {
  const std::optional<int64_t> bytes = ByteSize(dtype, shape);
  if (!bytes) {
    return {StatusCode::kInvalidArgument,
            TypeText(dtype, shape) + " has a negative size or is too large"};
  }
  INGOT_RETURN_IF_ERROR(buffer_.Reserve(*bytes));
  dtype_ = dtype;
  shape_ = shape;
  byte_size_ = *bytes;
  return {};
}

}  // namespace ingot
