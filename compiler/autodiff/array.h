// A value with operators, on which derivatives are written.

#ifndef COMPILER_AUTODIFF_ARRAY_H_
#define COMPILER_AUTODIFF_ARRAY_H_

#include <string>
#include <vector>

#include "compiler/ir/ir.h"

namespace ingot::autodiff {

// Each operation appends nodes to the builder.
class Array {
 public:
  Array(ir::Builder& builder, ir::Value value)
      : builder_(&builder), value_(value) {}

  static Array Zeros(ir::Builder& builder, const ir::Type& type) {
    return {builder, builder.Fill(type, "0")};
  }

  ir::Value value() const { return value_; }
  ir::Type type() const { return builder_->TypeOf(value_); }
  ir::Shape shape() const { return type().shape; }

  // Another of the same type.
  Array Filled(double number) const;
  // Each element's index along the axis.
  Array Positions(int axis) const;

  // An elementwise operator, whose first operand is this.
  Array Apply(ir::Op op, const std::vector<Array>& others = {}) const;
  Array Equals(const Array& other) const { return Apply(ir::Op::kEq, {other}); }
  Array IsZero() const { return Equals(Filled(0)); }
  Array Select(const Array& yes, const Array& no) const {
    return Apply(ir::Op::kSelect, {yes, no});
  }
  // Zero where the condition is false, or true.
  Array Where(const Array& keep) const { return keep.Select(*this, Filled(0)); }
  Array Unless(const Array& drop) const {
    return drop.Select(Filled(0), *this);
  }

  Array Cast(DType dtype) const;
  // To f32, if the type is only for storage.
  Array Widen() const;

  Array Reshape(ir::Shape shape) const;
  Array Broadcast(ir::Shape shape) const;
  Array Permute(const std::vector<int>& axes) const;
  // Swaps the last two axes.
  Array Transpose() const;
  // Merges all axes but the last.
  Array AsMatrix() const;
  Array Slice(int axis, const ir::Size& start, const ir::Size& count,
              const ir::Size& step = 1) const;
  Array Flip(int axis) const;
  Array Update(int axis, const ir::Size& start, const Array& part,
               const ir::Size& step = 1) const;
  Array Gather(int axis, const Array& index) const;
  Array Scatter(int axis, const Array& index, const Array& values,
                const std::string& how) const;
  Array Reduce(ir::Op op, const std::vector<ir::Size>& axes) const;
  Array Scan(int axis, const std::string& how) const;
  Array Matmul(const Array& right) const;

 private:
  Array With(ir::Value value) const { return {*builder_, value}; }

  ir::Builder* builder_;
  ir::Value value_;
};

inline Array operator-(const Array& a) { return a.Apply(ir::Op::kNeg); }
inline Array operator+(const Array& a, const Array& b) {
  return a.Apply(ir::Op::kAdd, {b});
}
inline Array operator-(const Array& a, const Array& b) {
  return a.Apply(ir::Op::kSub, {b});
}
inline Array operator*(const Array& a, const Array& b) {
  return a.Apply(ir::Op::kMul, {b});
}
inline Array operator/(const Array& a, const Array& b) {
  return a.Apply(ir::Op::kDiv, {b});
}
inline Array operator<(const Array& a, const Array& b) {
  return a.Apply(ir::Op::kLt, {b});
}
inline Array operator+(const Array& a, double b) { return a + a.Filled(b); }
inline Array operator-(double a, const Array& b) { return b.Filled(a) - b; }
inline Array operator*(const Array& a, double b) { return a * a.Filled(b); }
inline Array operator/(double a, const Array& b) { return b.Filled(a) / b; }

inline bool IsFloat(const ir::Type& type) {
  return (ir::TypeSetOf(type.dtype) & (ir::kFloats | ir::kStorageFloats)) != 0;
}

}  // namespace ingot::autodiff

#endif  // COMPILER_AUTODIFF_ARRAY_H_
