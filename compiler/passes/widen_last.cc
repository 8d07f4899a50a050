#include "compiler/passes/widen_last.h"

#include <optional>

#include "compiler/passes/operands.h"

namespace ingot::passes {
namespace {

using ir::Builder;
using ir::Node;
using ir::Op;
using ir::Value;

// For `cast(codes) * broadcast(scales)`, perhaps transposed.
std::optional<Value> DequantizeScaled(Value right, const Operands& operands,
                                      Builder& builder) {
  const Node* permute = operands.DefinedBy(right, Op::kPermute);
  const Node* product = operands.DefinedBy(
      permute != nullptr ? permute->operands[0] : right, Op::kMul);
  if (product == nullptr) return std::nullopt;
  const auto oriented = [&](Value value) {
    return permute != nullptr ? builder.Permute(value, {1, 0}) : value;
  };
  for (const int side : {0, 1}) {
    const Value codes = product->operands[side];
    const Value factor = product->operands[1 - side];
    if (operands.CastFrom(codes) != DType::kI8) continue;
    const Node* broadcast = operands.DefinedBy(factor, Op::kBroadcast);
    const bool is_by_column =
        broadcast != nullptr &&
        builder.TypeOf(broadcast->operands[0]).shape[permute ? 1 : 0] == 1;
    if (!is_by_column && operands.DefinedBy(factor, Op::kFill) == nullptr)
      continue;
    const ir::Type type = builder.TypeOf(right);
    const Value scales =
        is_by_column ? builder.Broadcast(oriented(broadcast->operands[0]),
                                         {1, type.shape[1]})
                     : builder.Slice(oriented(factor), 0, 0, 1);
    return builder.Add(Op::kDequantize,
                       {oriented(operands.Uncast(codes, builder)), scales},
                       type);
  }
  return std::nullopt;
}

std::optional<Value> Widened(Value right, const Operands& operands,
                             Builder& builder) {
  const ir::Type type = builder.TypeOf(right);
  const std::optional<DType> from = operands.CastFrom(right);
  if (type.dtype == DType::kF32 && type.rank() == 2 &&
      ir::RangeOf(type.shape[0]).low > 0) {
    if (from == DType::kI8) {
      return builder.Add(Op::kDequantize,
                         {operands.Uncast(right, builder),
                          builder.Fill({type.dtype, {1, type.shape[1]}}, "1")},
                         type);
    }
    if (auto scaled = DequantizeScaled(right, operands, builder)) return scaled;
  }
  const bool is_narrow = operands.IsNarrow(right) ||
                         (type.dtype == DType::kI32 && from == DType::kI8);
  if (!is_narrow || operands.BeneathViews(right) == right) return std::nullopt;
  return builder.Add(Op::kCast, {operands.Uncast(right, builder)}, type);
}

}  // namespace

void WidenLast(ir::Module& module) {
  ExpandProducts(
      module, [](const Node& node, const Operands& operands, Builder& builder) {
        const auto right = Widened(node.operands[1], operands, builder);
        if (!right) return false;
        builder.Add(Op::kMatmul, {node.operands[0], *right},
                    builder.TypeOf(node.result()));
        return true;
      });
}

}  // namespace ingot::passes
