// Owning tensors: what a call gives.

#ifndef INGOT_RUNTIME_TENSOR_H_
#define INGOT_RUNTIME_TENSOR_H_

#include <cstddef>
#include <cstdint>
#include <utility>

#include "buffer.h"
#include "dtype.h"
#include "shape.h"
#include "status.h"
#include "view.h"
#include "vocabulary.h"

namespace ingot {

// Row-major host memory, aligned to 64 bytes, with its type known at run time.
// A new or moved-from tensor is empty, with the shape [0].
class AnyTensor {
 public:
  AnyTensor() = default;
  explicit AnyTensor(DType dtype) : dtype_(dtype) {}
  AnyTensor(AnyTensor&& other) noexcept { *this = std::move(other); }
  AnyTensor& operator=(AnyTensor&& other) noexcept;
  ~AnyTensor() = default;

  // Leaves the elements unspecified. Allocates only to grow, and changes
  // nothing if it fails.
  Status Resize(DType dtype, const Shape& shape);

  // Makes it empty, and keeps its memory for reuse.
  void Clear() {
    shape_ = {0};
    byte_size_ = 0;
  }

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  size_t size() const {
    return static_cast<size_t>(byte_size_ / DTypeBytes(dtype_));
  }
  int64_t byte_size() const { return byte_size_; }
  int64_t byte_capacity() const { return buffer_.capacity(); }
  Byte* bytes() { return buffer_.data(); }
  const Byte* bytes() const { return buffer_.data(); }
  AnyView view() const { return {dtype_, bytes(), shape_}; }

  // The elements, or null if they are not of type T.
  template <typename T>
  const T* data_as() const {
    if (dtype_ != DTypeOf<T>()) return nullptr;
    return reinterpret_cast<const T*>(bytes());
  }

 private:
  DType dtype_ = DType::kF32;
  Shape shape_ = {0};
  int64_t byte_size_ = 0;
  internal::Buffer buffer_;
};

// The same, with its type known at compile time.
template <typename T>
class Tensor {
 public:
  Status Resize(const Shape& shape) { return any_.Resize(DTypeOf<T>(), shape); }

  const Shape& shape() const { return any_.shape(); }
  size_t size() const {
    return static_cast<size_t>(any_.byte_size()) / sizeof(T);
  }
  T* data() { return reinterpret_cast<T*>(any_.bytes()); }
  const T* data() const { return reinterpret_cast<const T*>(any_.bytes()); }
  T* begin() { return data(); }
  const T* begin() const { return data(); }
  T* end() { return data() + size(); }
  const T* end() const { return data() + size(); }
  T& operator[](size_t index) { return data()[index]; }
  const T& operator[](size_t index) const { return data()[index]; }

  // For Instance::Call, with an entry whose result has the type T.
  AnyTensor& untyped() { return any_; }
  const AnyTensor& untyped() const { return any_; }

 private:
  AnyTensor any_{DTypeOf<T>()};
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_TENSOR_H_
