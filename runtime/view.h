// Borrowed tensors: what a call takes.

#ifndef RUNTIME_VIEW_H_
#define RUNTIME_VIEW_H_

#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "runtime/dtype.h"
#include "runtime/half.h"
#include "runtime/shape.h"

namespace ingot {

template <typename T>
constexpr DType DTypeOf() {
  using U = std::remove_const_t<T>;
  if constexpr (std::is_same_v<U, float>) {
    return DType::kF32;
  } else if constexpr (std::is_same_v<U, double>) {
    return DType::kF64;
  } else if constexpr (std::is_same_v<U, Half>) {
    return DType::kF16;
  } else if constexpr (std::is_same_v<U, BFloat16>) {
    return DType::kBF16;
  } else if constexpr (std::is_same_v<U, int64_t>) {
    return DType::kI64;
  } else if constexpr (std::is_same_v<U, int32_t>) {
    return DType::kI32;
  } else if constexpr (std::is_same_v<U, int16_t>) {
    return DType::kI16;
  } else if constexpr (std::is_same_v<U, int8_t>) {
    return DType::kI8;
  } else if constexpr (std::is_same_v<U, uint8_t>) {
    return DType::kU8;
  } else {
    static_assert(std::is_same_v<U, bool>, "not an element type of Ingot's");
    return DType::kBool;
  }
}

// A tensor in someone else's host memory, with its type known at run time.
struct AnyView {
  AnyView() = default;
  AnyView(DType element_type, const void* first, const Shape& sizes)
      : dtype(element_type), data(first), shape(sizes) {}

  DType dtype = DType::kF32;
  const void* data = nullptr;  // The element whose indices are all 0.
  Shape shape;
  std::optional<Shape> strides;  // In elements. Row-major if absent.
  // If known, the count of elements at `data`, which must match the shape.
  std::optional<int64_t> count;
  bool writable = false;  // Whether an entry may write it in place.
};

// `View<const float>` is read; `View<float>` may also be written.
template <typename T>
struct View : AnyView {
 private:
  template <typename Container>
  using IfHoldsT = std::enable_if_t<std::is_convertible_v<
      decltype(std::data(std::declval<Container&>())), T*>>;

 public:
  // A template, so that an array takes the constructor that checks its size.
  template <typename Pointer,
            typename = std::enable_if_t<
                std::is_pointer_v<std::remove_reference_t<Pointer>> &&
                std::is_convertible_v<Pointer, T*>>>
  View(Pointer&& first, const Shape& sizes)
      : AnyView(DTypeOf<T>(), first, sizes) {
    writable = !std::is_const_v<T>;
  }

  View(T* first, const Shape& sizes, const Shape& element_strides)
      : View(first, sizes) {
    strides = element_strides;
  }

  // All of a vector, an array or a span.
  template <typename Container, typename = IfHoldsT<Container>, typename = void>
  View(Container&& container, const Shape& sizes)
      : View(std::data(container), sizes) {
    count = static_cast<int64_t>(std::size(container));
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

#endif  // RUNTIME_VIEW_H_
