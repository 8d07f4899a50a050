// What the public headers use in place of C++17's library. Users compile them,
// and Bazel 7's built-in toolchain does so as C++14.

#ifndef INGOT_RUNTIME_VOCABULARY_H_
#define INGOT_RUNTIME_VOCABULARY_H_

#include <cstddef>
#include <cstring>
#include <new>
#include <type_traits>
#include <utility>

namespace ingot {

#if __cplusplus >= 201703L
using Byte = std::byte;
#else
using Byte = unsigned char;
#endif

// Text that a function borrows: a C string, a string or a string_view.
class StringRef {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  StringRef(const char* text) : data_(text), size_(std::strlen(text)) {}
  template <typename String, typename = typename String::traits_type>
  StringRef(const String& text) : data_(text.data()), size_(text.size()) {}
  // NOLINTEND(google-explicit-constructor)

  template <typename String>
  String As() const {
    return String(data_, size_);
  }

 private:
  const char* data_;
  size_t size_;
};

// A part of std::optional.
template <typename T>
class Optional {
 public:
  Optional() : nothing_() {}
  template <typename U = T,
            typename = std::enable_if_t<std::is_convertible<U, T>::value>>
  // NOLINTNEXTLINE(google-explicit-constructor)
  Optional(U&& value) : value_(std::forward<U>(value)), has_value_(true) {}
  Optional(const Optional& other) : Optional() {
    if (other) emplace(*other);
  }
  Optional(Optional&& other) noexcept(kMovesSafely) : Optional() {
    if (other) emplace(std::move(*other));
  }
  Optional& operator=(Optional other) noexcept(kMovesSafely) {
    reset();
    if (other) emplace(std::move(*other));
    return *this;
  }
  ~Optional() { reset(); }

  template <typename... Arguments>
  T& emplace(Arguments&&... arguments) {
    reset();
    new (&value_) T(std::forward<Arguments>(arguments)...);
    has_value_ = true;
    return value_;
  }
  void reset() {
    if (has_value_) value_.~T();
    has_value_ = false;
  }

  bool has_value() const { return has_value_; }
  explicit operator bool() const { return has_value_; }
  T& operator*() { return value_; }
  const T& operator*() const { return value_; }
  T* operator->() { return &value_; }
  const T* operator->() const { return &value_; }

 private:
  static constexpr bool kMovesSafely =
      std::is_nothrow_move_constructible<T>::value;

  union {
    char nothing_;
    T value_;
  };
  bool has_value_ = false;
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_VOCABULARY_H_
