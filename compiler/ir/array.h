// A value with operators, on which derivatives and expansions are written.

#ifndef COMPILER_IR_ARRAY_H_
#define COMPILER_IR_ARRAY_H_

#include <string>
#include <utility>
#include <vector>

#include "compiler/ir/ir.h"

namespace ingot::ir {

// Each operation appends nodes to the builder.
class Array {
 public:
  Array(Builder& builder, Value value) : builder_(&builder), value_(value) {}

  static Array Zeros(Builder& builder, const Type& type) {
    return {builder, builder.Fill(type, "0")};
  }

  Value value() const { return value_; }
  Type type() const { return builder_->TypeOf(value_); }
  Shape shape() const { return type().shape; }

  // Another of the same type.
  Array Filled(double number) const;
  Array FilledWithSize(const Size& size) const;
  // Of the same element type.
  Array ZerosOf(Shape shape) const {
    return Zeros(*builder_, {type().dtype, std::move(shape)});
  }
  // Each element's index along the axis.
  Array Positions(int axis) const;

  // An elementwise operator, whose first operand is this.
  Array Apply(Op op, const std::vector<Array>& others = {}) const;
  Array Equals(const Array& other) const { return Apply(Op::kEq, {other}); }
  Array IsZero() const { return Equals(Filled(0)); }
  Array Select(const Array& yes, const Array& no) const {
    return Apply(Op::kSelect, {yes, no});
  }
  // Zero where the condition is false, or true.
  Array Where(const Array& keep) const { return keep.Select(*this, Filled(0)); }
  Array Unless(const Array& drop) const {
    return drop.Select(Filled(0), *this);
  }

  Array Cast(DType dtype) const;
  // To f32, if the type is only for storage.
  Array Widen() const;

  Array Reshape(Shape shape) const;
  Array Broadcast(Shape shape) const;
  Array Permute(const std::vector<int>& axes) const;
  // Swaps the last two axes.
  Array Transpose() const;
  // Merges all axes but the last.
  Array AsMatrix() const;
  Array Slice(int axis, const Size& start, const Size& count,
              const Size& step = 1) const;
  Array Flip(int axis) const;
  Array Update(int axis, const Size& start, const Array& part,
               const Size& step = 1) const;
  Array Gather(int axis, const Array& index) const;
  Array Scatter(int axis, const Array& index, const Array& values,
                const std::string& how) const;
  Array Reduce(Op op, const std::vector<Size>& axes) const;
  Array Scan(int axis, const std::string& how) const;
  Array Matmul(const Array& right) const;

 private:
  Array With(Value value) const { return {*builder_, value}; }

  Builder* builder_;
  Value value_;
};

inline Array operator-(const Array& a) { return a.Apply(Op::kNeg); }
inline Array operator+(const Array& a, const Array& b) {
  return a.Apply(Op::kAdd, {b});
}
inline Array operator-(const Array& a, const Array& b) {
  return a.Apply(Op::kSub, {b});
}
inline Array operator*(const Array& a, const Array& b) {
  return a.Apply(Op::kMul, {b});
}
inline Array operator/(const Array& a, const Array& b) {
  return a.Apply(Op::kDiv, {b});
}
inline Array operator<(const Array& a, const Array& b) {
  return a.Apply(Op::kLt, {b});
}
inline Array operator+(const Array& a, double b) { return a + a.Filled(b); }
inline Array operator-(double a, const Array& b) { return b.Filled(a) - b; }
inline Array operator*(const Array& a, double b) { return a * a.Filled(b); }
inline Array operator/(double a, const Array& b) { return b.Filled(a) / b; }

inline bool IsFloat(const Type& type) {
  return (TypeSetOf(type.dtype) & (kFloats | kStorageFloats)) != 0;
}

}  // namespace ingot::ir

#endif  // COMPILER_IR_ARRAY_H_
