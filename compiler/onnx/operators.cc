#include "compiler/onnx/operators.h"

namespace ingot::onnx {

Tensor Values::Ranked(ir::Value value) {
  const Tensor& tensor = tensors_[value];
  ir::Shape shape = tensor.shape;
  shape.insert(shape.begin(), TypeOf(value).shape.size() - shape.size(), 1);
  return {builder_.Reshape(tensor.id, tensor.shape, shape), shape};
}

Id Values::Whole(ir::Value value) {
  const ir::Shape& shape = TypeOf(value).shape;
  const Tensor ranked = Ranked(value);
  if (ranked.shape == shape) return ranked.id;
  return builder_.Op("Expand",
                     {tensors_[value].id, builder_.EvaluateAll(shape)});
}

DType Widened(DType dtype) {
  if (ir::TypeSetOf(dtype) == ir::kStorageFloats) return DType::kF32;
  return DTypeBytes(dtype) < DTypeBytes(DType::kI32) ? DType::kI32 : dtype;
}

}  // namespace ingot::onnx
