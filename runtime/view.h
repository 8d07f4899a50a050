// Borrowed tensors: what a call takes.

#ifndef INGOT_RUNTIME_VIEW_H_
#define INGOT_RUNTIME_VIEW_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <type_traits>
#include <utility>

#include "dtype.h"
#include "half.h"
#include "shape.h"
#include "vocabulary.h"

namespace ingot {

namespace internal {

constexpr DType DTypeAt(const float*) { return DType::kF32; }
constexpr DType DTypeAt(const double*) { return DType::kF64; }
constexpr DType DTypeAt(const Half*) { return DType::kF16; }
constexpr DType DTypeAt(const BFloat16*) { return DType::kBF16; }
constexpr DType DTypeAt(const int64_t*) { return DType::kI64; }
constexpr DType DTypeAt(const int32_t*) { return DType::kI32; }
constexpr DType DTypeAt(const int16_t*) { return DType::kI16; }
constexpr DType DTypeAt(const int8_t*) { return DType::kI8; }
constexpr DType DTypeAt(const uint8_t*) { return DType::kU8; }
constexpr DType DTypeAt(const bool*) { return DType::kBool; }
DType DTypeAt(const void*) = delete;  // Not an element type of Ingot's.

// As std::data, with std::size.
template <typename Container>
auto ElementsOf(Container& container)
    -> std::pair<decltype(container.data()), size_t> {
  return {container.data(), container.size()};
}
template <typename T, size_t kCount>
std::pair<T*, size_t> ElementsOf(T (&array)[kCount]) {
  return {array, kCount};
}
template <typename T>
std::pair<const T*, size_t> ElementsOf(std::initializer_list<T> list) {
  return {list.begin(), list.size()};
}

}  // namespace internal

template <typename T>
constexpr DType DTypeOf() {
  return internal::DTypeAt(static_cast<const T*>(nullptr));
}

// A tensor in someone else's host memory, with its type known at run time.
struct AnyView {
  AnyView() = default;
  AnyView(DType element_type, const void* first, const Shape& sizes)
      : dtype(element_type), data(first), shape(sizes) {}

  DType dtype = DType::kF32;
  const void* data = nullptr;  // The element whose indices are all 0.
  Shape shape;
  Optional<Shape> strides;  // In elements. Row-major if absent.
  // If known, the count of elements at `data`, which must match the shape.
  Optional<int64_t> count;
  bool writable = false;  // Whether an entry may write it in place.
};

// `View<const float>` is read; `View<float>` may also be written.
template <typename T>
struct View : AnyView {
 private:
  template <typename Container>
  using IfHoldsT = std::enable_if_t<std::is_convertible<
      decltype(internal::ElementsOf(std::declval<Container&>()).first),
      T*>::value>;

 public:
  // A template, so that an array takes the constructor that checks its size.
  template <typename Pointer,
            typename = std::enable_if_t<
                std::is_pointer<std::remove_reference_t<Pointer>>::value &&
                std::is_convertible<Pointer, T*>::value>>
  View(Pointer&& first, const Shape& sizes)
      : AnyView(DTypeOf<T>(), first, sizes) {
    writable = !std::is_const<T>::value;
  }

  View(T* first, const Shape& sizes, const Shape& element_strides)
      : View(first, sizes) {
    strides = element_strides;
  }

  // All of a vector, an array or a span.
  template <typename Container, typename = IfHoldsT<Container>, typename = void>
  View(Container&& container, const Shape& sizes)
      : View(internal::ElementsOf(container).first, sizes) {
    count = static_cast<int64_t>(internal::ElementsOf(container).second);
  }

  // All of a Tensor.
  template <typename Owner, typename = IfHoldsT<Owner>,
            typename = decltype(std::declval<Owner&>().shape())>
  // NOLINTNEXTLINE(google-explicit-constructor,bugprone-forwarding-reference-overload)
  View(Owner&& tensor) : View(tensor.data(), tensor.shape()) {}
};

struct NamedView {
  std::string name;
  AnyView view;
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_VIEW_H_
