#include "compiler/passes/integer_products.h"

#include "compiler/passes/operands.h"

namespace ingot::passes {
namespace {

using ir::Builder;
using ir::Node;
using ir::Op;
using ir::Type;
using ir::Value;

// The sum of more products of bytes might not fit an i32.
constexpr int64_t kMostDepth = int64_t{1} << 17;

Value Cast(Value value, DType dtype, Builder& builder) {
  return builder.Add(Op::kCast, {value}, {dtype, builder.TypeOf(value).shape});
}

Value With(Op op, Value value, const char* number, Builder& builder) {
  return builder.Elementwise(
      op, {value, builder.Fill(builder.TypeOf(value), number)});
}

// `left` is i32 within the range of `right`, which is i8.
Value MultiplyBytes(Value left, Value right, const ir::Shape& result,
                    Builder& builder) {
  const Value bytes =
      Cast(With(Op::kAdd, left, "128", builder), DType::kU8, builder);
  return builder.Add(Op::kMatmulPanels, {bytes, Panels(right, builder)},
                     {DType::kI32, result});
}

void MultiplyDynamically(const Node& product, const Node& dequantize,
                         const Target& target, Builder& builder) {
  const Value left = product.operands[0];
  const Type type = builder.TypeOf(left);
  const Type result = builder.TypeOf(product.result());
  // The floor keeps both the scale and its inverse normal. A NaN passes it.
  const Value largest =
      With(Op::kMax,
           builder.Reduce(Op::kAmax, builder.Elementwise(Op::kAbs, {left}),
                          type.rank() - 1),
           "2e-36", builder);
  const Value inverse = builder.Elementwise(
      Op::kDiv, {builder.Fill(builder.TypeOf(largest), "127"), largest});
  const Value codes = builder.Elementwise(
      Op::kRound,
      {builder.Elementwise(Op::kMul,
                           {left, builder.Broadcast(inverse, type.shape)})});
  const Value row_scales = builder.Broadcast(
      With(Op::kMul, largest, "0.007874015748031496", builder), result.shape);
  Value sums = 0;
  if (target.MultipliesBytes()) {
    ir::Shape row(result.rank(), 1);
    row.back() = result.shape.back();
    const Value column_scales = builder.Broadcast(
        builder.Reshape(dequantize.operands[1], row), result.shape);
    const Value whole =
        MultiplyBytes(Cast(codes, DType::kI32, builder), dequantize.operands[0],
                      result.shape, builder);
    sums = builder.Elementwise(
        Op::kMul, {Cast(whole, DType::kF32, builder), column_scales});
  } else {
    sums = builder.Add(Op::kMatmul, {codes, product.operands[1]}, result);
  }
  builder.Elementwise(Op::kMul, {sums, row_scales});
}

}  // namespace

void UseIntegerProducts(ir::Module& module, const Target& target) {
  ExpandProducts(
      module, Op::kMatmul,
      [&](const Node& node, const Operands& operands, Builder& builder) {
        const Value left = node.operands[0];
        const Value right = node.operands[1];
        const Type type = builder.TypeOf(left);
        const Node* dequantize = operands.Dequantization(right);
        if (type.dtype == DType::kF32 && dequantize != nullptr &&
            dequantize->text == kDynamic &&
            ir::ProvablyAtMost(type.shape.back(), kMostDepth)) {
          MultiplyDynamically(node, *dequantize, target, builder);
          return true;
        }
        if (type.dtype != DType::kI32 || !target.MultipliesBytes() ||
            operands.CastFrom(left) != DType::kI8 ||
            operands.CastFrom(right) != DType::kI8) {
          return false;
        }
        MultiplyBytes(
            Cast(operands.Uncast(left, builder), DType::kI32, builder),
            operands.Uncast(right, builder),
            builder.TypeOf(node.result()).shape, builder);
        return true;
      });
}

}  // namespace ingot::passes
