#include "compiler/passes/transpose_products.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/passes/operands.h"

namespace ingot::passes {
namespace {

using ir::Builder;
using ir::Node;
using ir::Op;
using ir::Value;

// The weight that `value` is a view of, perhaps through a cast. May be null.
const ir::Weight* WeightOf(Value value, const Operands& operands,
                           const ir::Module& module) {
  value = operands.BeneathViews(value);
  if (const Node* cast = operands.DefinedBy(value, Op::kCast))
    value = operands.BeneathViews(cast->operands[0]);
  const Node* weight = operands.DefinedBy(value, Op::kWeight);
  return weight != nullptr ? &module.weights[weight->Literal(0)] : nullptr;
}

bool IsNarrowWeight(Value value, const Operands& operands,
                    const ir::Module& module) {
  if (const Node* scaled =
          operands.DefinedBy(operands.BeneathViews(value), Op::kMul)) {
    return std::ranges::any_of(scaled->operands, [&](Value factor) {
      return operands.CastFrom(factor) == DType::kI8 &&
             WeightOf(factor, operands, module) != nullptr;
    });
  }
  const ir::Weight* weight = WeightOf(value, operands, module);
  return weight != nullptr && !weight->trainable && weight->type.rank() == 2 &&
         (operands.IsNarrow(value) || weight->type.dtype == DType::kI8 ||
          (weight->type.dtype == DType::kF32 &&
           weight->quantization != format::Quantization::kNone));
}

// The one matrix that a left operand is, or repeats for a whole batch.
std::optional<Value> MatrixOf(Value left, const Operands& operands,
                              const Builder& builder) {
  const ir::Shape shape = builder.TypeOf(left).shape;
  if (shape.size() < 2) return std::nullopt;
  const ir::Shape matrix(shape.end() - 2, shape.end());
  for (const Op view : {Op::kBroadcast, Op::kReshape}) {
    const Node* node = operands.DefinedBy(left, view);
    if (node != nullptr && shape.size() > 2) left = node->operands[0];
  }
  if (builder.TypeOf(left).shape != matrix) return std::nullopt;
  return left;
}

Value Transposed(Value matrices, Builder& builder) {
  std::vector<int> axes(builder.TypeOf(matrices).rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes.back(), axes[axes.size() - 2]);
  return builder.Permute(matrices, axes);
}

}  // namespace

void TransposeProducts(ir::Module& module) {
  ExpandProducts(
      module, Op::kMatmul,
      [&](const Node& node, const Operands& operands, Builder& builder) {
        const Value right = node.operands[1];
        ir::Type type = builder.TypeOf(node.result());
        const auto left = MatrixOf(node.operands[0], operands, builder);
        if (type.dtype != DType::kF32 ||
            type.rank() != builder.TypeOf(right).rank() || !left ||
            !IsNarrowWeight(*left, operands, module) ||
            WeightOf(right, operands, module) != nullptr) {
          return false;
        }
        std::swap(type.shape.back(), type.shape[type.rank() - 2]);
        Transposed(
            builder.Add(
                Op::kMatmul,
                {Transposed(right, builder), Transposed(*left, builder)}, type),
            builder);
        return true;
      });
}

}  // namespace ingot::passes
