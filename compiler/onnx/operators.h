// The IR's operators that have one result and no regions, as ONNX nodes.

#ifndef COMPILER_ONNX_OPERATORS_H_
#define COMPILER_ONNX_OPERATORS_H_

#include <optional>
#include <vector>

#include "compiler/ir/ir.h"
#include "compiler/onnx/builder.h"

namespace ingot::onnx {

// An ONNX value that broadcasts to a value of the IR. Most operators broadcast
// by themselves, so few need an Expand.
struct Tensor {
  Id id = kOmitted;
  ir::Shape shape;
  std::optional<double> constant;  // If it is a `fill`.
};

// The values of one function of the IR.
class Values {
 public:
  Values(Builder& builder, const ir::Function& function)
      : builder_(builder),
        function_(function),
        tensors_(function.types.size()) {}

  Builder& builder() { return builder_; }
  const ir::Type& TypeOf(ir::Value value) const {
    return function_.types[value];
  }
  Tensor& operator[](ir::Value value) { return tensors_[value]; }
  void SetWhole(ir::Value value, Id id) {
    tensors_[value] = {id, TypeOf(value).shape};
  }
  // With the IR's shape.
  Id Whole(ir::Value value);
  // With the IR's rank.
  Tensor Ranked(ir::Value value);

 private:
  Builder& builder_;
  const ir::Function& function_;
  std::vector<Tensor> tensors_;
};

// The type in which to compute: runtimes lack most operators for narrow ones.
DType Widened(DType dtype);
inline bool IsFloat(DType dtype) { return ir::TypeSetOf(dtype) == ir::kFloats; }

// Each gives nothing for an operator that is not of its family, or that ONNX
// cannot express.
std::optional<Tensor> WriteElementwise(Values& values, const ir::Node& node);
std::optional<Tensor> WriteMovement(Values& values, const ir::Node& node);
std::optional<Tensor> WriteReduction(Values& values, const ir::Node& node);
std::optional<Tensor> WriteProduct(Values& values, const ir::Node& node);

}  // namespace ingot::onnx

#endif  // COMPILER_ONNX_OPERATORS_H_
