#include "compiler/ir/array.h"

#include <numeric>
#include <utility>

#include "compiler/ir/type_rules.h"

namespace ingot::ir {

Array Array::Filled(double number) const {
  return With(builder_->Fill(type(), NumberText(number)));
}

Array Array::FilledWithSize(const Size& size) const {
  return With(builder_->Add(Op::kSize, {}, {DType::kI64, {}}, {size}))
      .Cast(type().dtype)
      .Reshape(Shape(shape().size(), 1))
      .Broadcast(shape());
}

Array Array::Positions(int axis) const {
  Shape line(shape().size(), 1);
  line[axis] = shape()[axis];
  return With(builder_->Add(Op::kIota, {}, {DType::kI64, {line[axis]}}))
      .Reshape(line)
      .Broadcast(shape());
}

Array Array::Apply(Op op, const std::vector<Array>& others) const {
  std::vector<Value> operands = {value_};
  for (const Array& other : others) operands.push_back(other.value_);
  return With(builder_->Elementwise(op, std::move(operands)));
}

Array Array::Cast(DType dtype) const {
  if (type().dtype == dtype) return *this;
  return With(builder_->Add(Op::kCast, {value_}, {dtype, shape()}));
}

Array Array::Widen() const {
  const bool is_storage = TypeSetOf(type().dtype) == kStorageFloats;
  return is_storage ? Cast(DType::kF32) : *this;
}

Array Array::Reshape(Shape shape) const {
  if (shape == type().shape) return *this;
  return With(builder_->Reshape(value_, std::move(shape)));
}

Array Array::Broadcast(Shape shape) const {
  return With(builder_->Broadcast(value_, std::move(shape)));
}

Array Array::Permute(const std::vector<int>& axes) const {
  return With(builder_->Permute(value_, axes));
}

Array Array::Transpose() const {
  std::vector<int> axes(shape().size());
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes.back(), axes[axes.size() - 2]);
  return Permute(axes);
}

Array Array::AsMatrix() const {
  const Shape all = shape();
  return Reshape({Product({all.begin(), all.end() - 1}), all.back()});
}

Array Array::Slice(int axis, const Size& start, const Size& count,
                   const Size& step) const {
  return With(builder_->Slice(value_, axis, start, count, step));
}

Array Array::Flip(int axis) const {
  const Size count = shape()[axis];
  return Slice(axis, count - 1, count, -1);
}

Array Array::Update(int axis, const Size& start, const Array& part,
                    const Size& step) const {
  return With(builder_->Add(Op::kUpdate, {value_, part.value_}, type(),
                            {axis, start, step}));
}

Array Array::Gather(int axis, const Array& index) const {
  return With(builder_->Add(Op::kGather, {value_, index.value_},
                            {type().dtype, index.shape()}, {axis}));
}

Array Array::Scatter(int axis, const Array& index, const Array& values,
                     const std::string& how) const {
  return With(builder_->Add(Op::kScatter, {value_, index.value_, values.value_},
                            type(), {axis}, how));
}

Array Array::Reduce(Op op, const std::vector<Size>& axes) const {
  if (axes.empty()) return *this;
  Type reduced = type();
  for (const Size& axis : axes) reduced.shape[axis.constant()] = 1;
  return With(builder_->Add(op, {value_}, reduced, axes));
}

Array Array::Scan(int axis, const std::string& how) const {
  return With(builder_->Add(Op::kScan, {value_}, type(), {axis}, how));
}

Array Array::Matmul(const Array& right) const {
  Type product = type();
  product.shape.back() = right.shape().back();
  return With(builder_->Add(Op::kMatmul, {value_, right.value_}, product));
}

}  // namespace ingot::ir
