// The sizes or the strides of a tensor.

#ifndef INGOT_RUNTIME_SHAPE_H_
#define INGOT_RUNTIME_SHAPE_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

#include "dtype.h"

namespace ingot {

// Up to 16 integers, held inline. A longer list gives a Shape that is not
// valid(), which every call rejects.
class Shape {
 public:
  static constexpr size_t kMaxRank = 16;

  // A scalar's.
  Shape() = default;

  // NOLINTBEGIN(google-explicit-constructor): shapes are written as lists.
  // Takes any mix of integer types, as in `{tokens.size(), 5}`.
  template <typename... Sizes, typename = std::tuple<std::enable_if_t<
                                   std::is_integral<Sizes>::value, Sizes>...>>
  Shape(Sizes... sizes) {
    const std::initializer_list<int64_t> list{static_cast<int64_t>(sizes)...};
    Assign(list.begin(), list.size());
  }
  Shape(const std::vector<int64_t>& sizes) {
    Assign(sizes.data(), sizes.size());
  }
  // NOLINTEND(google-explicit-constructor)

  void Assign(const int64_t* sizes, size_t rank) {
    valid_ = rank <= kMaxRank;
    rank_ = valid_ ? static_cast<uint8_t>(rank) : 0;
    for (size_t axis = 0; axis < rank_; ++axis) sizes_[axis] = sizes[axis];
  }

  bool valid() const { return valid_; }
  size_t rank() const { return rank_; }
  int64_t operator[](size_t axis) const { return sizes_[axis]; }
  int64_t& operator[](size_t axis) { return sizes_[axis]; }
  const int64_t* begin() const { return sizes_.data(); }
  const int64_t* end() const { return sizes_.data() + rank_; }

  // As in "[2, 5]".
  std::string ToString() const;

  friend bool operator==(const Shape& a, const Shape& b) {
    return a.valid_ == b.valid_ &&
           std::equal(a.begin(), a.end(), b.begin(), b.end());
  }
  friend bool operator!=(const Shape& a, const Shape& b) { return !(a == b); }

 private:
  std::array<int64_t, kMaxRank> sizes_{};
  uint8_t rank_ = 0;
  bool valid_ = true;
};

// As in "f32[2, 5]".
std::string TypeText(DType dtype, const Shape& shape);

}  // namespace ingot

#endif  // INGOT_RUNTIME_SHAPE_H_
