#include "compiler/passes/widen_last.h"

#include <optional>

#include "compiler/ir/type_rules.h"
#include "compiler/passes/operands.h"

namespace ingot::passes {
namespace {

using ir::Builder;
using ir::Node;
using ir::Op;
using ir::Value;

// As a [K, N] matrix, a tensor whose first axis is N.
Value ColumnsOf(Value rows, Builder& builder) {
  const ir::Shape shape = builder.TypeOf(rows).shape;
  const ir::Size depth = ir::Product({shape.begin() + 1, shape.end()});
  return builder.Permute(builder.Reshape(rows, {shape[0], depth}), {1, 0});
}

// For `cast(codes) * broadcast(scales)`: a matrix, or else its ColumnsOf.
std::optional<Value> DequantizeScaled(Value scaled, bool by_rows,
                                      const Operands& operands,
                                      Builder& builder) {
  if (const Node* reshape = operands.DefinedBy(scaled, Op::kReshape)) {
    const ir::Shape source = builder.TypeOf(reshape->operands[0]).shape;
    if (by_rows && !source.empty() &&
        source[0] == builder.TypeOf(scaled).shape[0]) {
      scaled = reshape->operands[0];
    }
  }
  const Node* product = operands.DefinedBy(scaled, Op::kMul);
  if (product == nullptr) return std::nullopt;
  const auto oriented = [&](Value value) {
    return by_rows ? ColumnsOf(value, builder) : value;
  };
  const auto has_one_row = [&](Value value) {
    const ir::Shape shape = builder.TypeOf(value).shape;
    return (by_rows ? ir::Product({shape.begin() + 1, shape.end()})
                    : shape[0]) == 1;
  };
  for (const int side : {0, 1}) {
    const Value codes = product->operands[side];
    const Value factor = product->operands[1 - side];
    if (operands.CastFrom(codes) != DType::kI8) continue;
    const Node* broadcast = operands.DefinedBy(factor, Op::kBroadcast);
    const bool is_by_column =
        broadcast != nullptr && has_one_row(broadcast->operands[0]);
    if (!is_by_column && operands.DefinedBy(factor, Op::kFill) == nullptr)
      continue;
    const Value matrix = oriented(operands.Uncast(codes, builder));
    const ir::Type type{DType::kF32, builder.TypeOf(matrix).shape};
    const Value scales =
        is_by_column ? builder.Broadcast(oriented(broadcast->operands[0]),
                                         {1, type.shape[1]})
                     : builder.Slice(oriented(factor), 0, 0, 1);
    return builder.Add(Op::kDequantize, {matrix, scales}, type);
  }
  return std::nullopt;
}

Value DequantizeUnscaled(Value codes, Builder& builder) {
  const ir::Type type{DType::kF32, builder.TypeOf(codes).shape};
  const Value ones = builder.Fill({type.dtype, {1, type.shape[1]}}, "1");
  return builder.Add(Op::kDequantize, {codes, ones}, type);
}

std::optional<Value> Widened(Value right, const Operands& operands,
                             Builder& builder) {
  const ir::Type type = builder.TypeOf(right);
  const std::optional<DType> from = operands.CastFrom(right);
  if (type.dtype == DType::kF32 && type.rank() == 2 &&
      ir::RangeOf(type.shape[0]).low > 0) {
    if (from == DType::kI8)
      return DequantizeUnscaled(operands.Uncast(right, builder), builder);
    const Node* permute = operands.DefinedBy(right, Op::kPermute);
    if (const auto scaled =
            DequantizeScaled(permute != nullptr ? permute->operands[0] : right,
                             permute != nullptr, operands, builder)) {
      return scaled;
    }
  }
  const bool is_narrow = operands.IsNarrow(right) ||
                         (type.dtype == DType::kI32 && from == DType::kI8);
  if (!is_narrow || operands.BeneathViews(right) == right) return std::nullopt;
  return builder.Add(Op::kCast, {operands.Uncast(right, builder)}, type);
}

std::optional<Value> MatrixOf(Value filters, const Operands& operands,
                              Builder& builder) {
  if (ir::RangeOf(builder.TypeOf(filters).Elements()).low <= 0)
    return std::nullopt;
  const bool is_half = operands.IsNarrow(filters);
  if (!is_half && operands.CastFrom(filters) != DType::kI8)
    return DequantizeScaled(filters, /*by_rows=*/true, operands, builder);
  const Value stored = ColumnsOf(operands.Uncast(filters, builder), builder);
  if (!is_half) return DequantizeUnscaled(stored, builder);
  return builder.Add(Op::kCast, {stored},
                     {DType::kF32, builder.TypeOf(stored).shape});
}

bool WidenRight(const Node& product, const Operands& operands,
                Builder& builder) {
  const auto right = Widened(product.operands[1], operands, builder);
  if (!right) return false;
  builder.Add(Op::kMatmul, {product.operands[0], *right},
              builder.TypeOf(product.result()));
  return true;
}

bool WidenFilters(const Node& convolution, const Operands& operands,
                  Builder& builder) {
  const ir::Shape shape = builder.TypeOf(convolution.operands[1]).shape;
  const auto matrix = MatrixOf(convolution.operands[1], operands, builder);
  if (!matrix || ir::GroupsOf(builder, convolution) > 1) return false;
  const Value filters =
      builder.Reshape(builder.Permute(*matrix, {1, 0}), shape);
  builder.Add(Op::kConvolution, {convolution.operands[0], filters},
              builder.TypeOf(convolution.result()), convolution.sizes);
  return true;
}

}  // namespace

void WidenLast(ir::Module& module) {
  ExpandProducts(module, Op::kMatmul, WidenRight);
  ExpandProducts(module, Op::kConvolution, WidenFilters);
}

}  // namespace ingot::passes
