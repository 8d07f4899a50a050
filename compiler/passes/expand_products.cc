#include "compiler/passes/expand_products.h"

#include "compiler/passes/rewrite.h"

namespace ingot::passes {
namespace {

using ir::Builder;
using ir::Node;
using ir::Op;
using ir::Shape;
using ir::Type;
using ir::Value;

// A tile would be nearly empty with so few columns, or so little depth.
constexpr int64_t kMostForSums = 2;

void ExpandMatmul(const Node& node, Builder& builder) {
  const Shape left = builder.TypeOf(node.operands[0]).shape;
  const Shape right = builder.TypeOf(node.operands[1]).shape;
  const ir::Size batch = ir::Product({right.begin(), right.end() - 2});
  const ir::Size rows = right.size() == 2
                            ? ir::Product({left.begin(), left.end() - 1})
                            : left[left.size() - 2];
  const Shape all = {batch, rows, left.back(), right.back()};
  const Value a = builder.Broadcast(
      builder.Reshape(node.operands[0], {batch, rows, left.back(), 1}), all);
  const Value b = builder.Broadcast(
      builder.Reshape(node.operands[1], {batch, 1, left.back(), right.back()}),
      all);
  builder.Reshape(
      builder.Reduce(Op::kSum, builder.Elementwise(Op::kMul, {a, b}), 2),
      builder.TypeOf(node.result()).shape);
}

Value HideLaterKeys(Value scores, Builder& builder) {
  const Type type = builder.TypeOf(scores);
  const auto positions = [&](int axis) {
    Shape shape(4, 1);
    shape[axis] = type.shape[axis];
    const Value line = builder.Add(Op::kIota, {}, {DType::kI64, {shape[axis]}});
    return builder.Broadcast(builder.Reshape(line, shape), type.shape);
  };
  const Value visible =
      builder.Elementwise(Op::kLe, {positions(3), positions(2)});
  return builder.Elementwise(Op::kSelect,
                             {visible, scores, builder.Fill(type, "-inf")});
}

// A row that is all -inf gives zeros.
Value Softmax(Value scores, Builder& builder) {
  const Shape shape = builder.TypeOf(scores).shape;
  const Value largest = builder.Reduce(Op::kAmax, scores, 3);
  const Type row = builder.TypeOf(largest);
  const Value hidden =
      builder.Elementwise(Op::kEq, {largest, builder.Fill(row, "-inf")});
  const auto unless_hidden = [&](Value value, const char* otherwise) {
    return builder.Broadcast(
        builder.Elementwise(Op::kSelect,
                            {hidden, builder.Fill(row, otherwise), value}),
        shape);
  };
  const Value weights = builder.Elementwise(
      Op::kExp,
      {builder.Elementwise(Op::kSub, {scores, unless_hidden(largest, "0")})});
  return builder.Elementwise(
      Op::kDiv,
      {weights, unless_hidden(builder.Reduce(Op::kSum, weights, 3), "1")});
}

void ExpandAttention(const Node& node, Builder& builder) {
  const Shape out = builder.TypeOf(node.result()).shape;
  const Value mixed =
      builder.Add(Op::kMatmul,
                  {AttentionWeights(node, builder),
                   builder.Permute(node.operands[2], {0, 2, 1, 3})},
                  {DType::kF32, {out[0], out[2], out[1], out[3]}});
  builder.Permute(mixed, {0, 2, 1, 3});
}

bool HasUsualHeads(const Node& attention, const Builder& builder,
                   int64_t widest) {
  const auto fits = [&](Value operand) {
    const ir::Interval width = ir::RangeOf(builder.TypeOf(operand).shape[3]);
    return width.low >= 1 && width.high <= widest;
  };
  return fits(attention.operands[0]) && fits(attention.operands[2]);
}

void Expand(ir::Module& module, int64_t widest_head) {
  ExpandNodes(module, [&](const Node& node, Builder& builder) {
    if (node.op != Op::kAttention) return false;
    if (HasUsualHeads(node, builder, widest_head)) return false;
    ExpandAttention(node, builder);
    return true;
  });
  ExpandNodes(module, [](const Node& node, Builder& builder) {
    if (node.op != Op::kMatmul) return false;
    if (builder.TypeOf(node.result()).dtype == DType::kF32) return false;
    ExpandMatmul(node, builder);
    return true;
  });
}

}  // namespace

Value AttentionWeights(const Node& attention, Builder& builder) {
  const Shape out = builder.TypeOf(attention.result()).shape;
  const Type square{
      DType::kF32,
      {out[0], out[2], out[1], builder.TypeOf(attention.operands[1]).shape[1]}};
  Value scores =
      builder.Add(Op::kMatmul,
                  {builder.Permute(attention.operands[0], {0, 2, 1, 3}),
                   builder.Permute(attention.operands[1], {0, 2, 3, 1})},
                  square);
  scores = builder.Elementwise(Op::kMul,
                               {scores, builder.Fill(square, attention.text)});
  if (attention.operands.size() == 4) {
    scores = builder.Elementwise(Op::kAdd, {scores, attention.operands[3]});
  }
  if (attention.sizes[0] == 1) scores = HideLaterKeys(scores, builder);
  return Softmax(scores, builder);
}

void ExpandUnusualProducts(ir::Module& module) {
  Expand(module, kMaxHeadWidth);
}

void ExpandProductsForCuda(ir::Module& module) {
  Expand(module, kMaxCudaHeadWidth);
  ExpandNodes(module, [](const Node& node, Builder& builder) {
    if (node.op != Op::kMatmul) return false;
    const Shape right = builder.TypeOf(node.operands[1]).shape;
    if (!ir::ProvablyAtMost(ir::Min(right.back(), right[right.size() - 2]),
                            kMostForSums)) {
      return false;
    }
    ExpandMatmul(node, builder);
    return true;
  });
}

}  // namespace ingot::passes
