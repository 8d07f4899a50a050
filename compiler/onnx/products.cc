// Matrix products, convolutions and attention.

#include <algorithm>
#include <limits>

#include "compiler/ir/type_rules.h"
#include "compiler/onnx/operators.h"

namespace ingot::onnx {
namespace {

using ir::Op;
using ir::Shape;
using ir::Size;

Id Matmul(Values& values, const ir::Node& node) {
  Builder& b = values.builder();
  const DType dtype = values.TypeOf(node.result()).dtype;
  const DType wide = Widened(dtype);
  const Id product =
      b.Op("MatMul", {b.Cast(values.Whole(node.operands[0]), dtype, wide),
                      b.Cast(values.Whole(node.operands[1]), dtype, wide)});
  return b.Cast(product, wide, dtype);
}

// The IR leaves the padding after an axis to follow from the result's size.
// Gives a constant where one serves at every size.
Size PaddingAfter(const Size& length, const Size& count, const Size& span,
                  const Size& stride, const Size& before) {
  const auto serves = [&](const Size& after) {
    return ir::FloorDiv(length + before + after - span, stride) + 1 == count;
  };
  if (serves(before)) return before;
  const Size needed = (count - 1) * stride + span - before - length;
  if (!needed.is_constant()) return needed;
  return serves(ir::Max(needed, 0)) ? ir::Max(needed, 0) : needed;
}

Id Convolution(Values& values, const ir::Node& node) {
  Builder& b = values.builder();
  const Shape& input = values.TypeOf(node.operands[0]).shape;
  const Shape& filters = values.TypeOf(node.operands[1]).shape;
  const Shape& output = values.TypeOf(node.result()).shape;
  std::vector<Size> pads = {node.sizes[4], node.sizes[5]};
  for (int i = 0; i < 2; ++i) {
    const Size span = (filters[2 + i] - 1) * node.sizes[2 + i] + 1;
    pads.push_back(PaddingAfter(input[1 + i], output[1 + i], span,
                                node.sizes[i], pads[i]));
  }
  Id x = b.Transpose(values.Whole(node.operands[0]), {0, 3, 1, 2});
  Integers fixed_pads;
  for (const Size& pad : pads) {
    if (pad.is_constant() && pad.constant() >= 0) {
      fixed_pads.push_back(pad.constant());
    }
  }
  if (fixed_pads.size() != pads.size()) {
    x = b.Op(
        "Pad",
        {x, b.EvaluateAll({0, 0, pads[0], pads[1], 0, 0, pads[2], pads[3]})});
    fixed_pads.assign(pads.size(), 0);
  }
  const Id result =
      b.Op("Conv", {x, values.Whole(node.operands[1])},
           {IntsAttribute("strides", {node.Literal(0), node.Literal(1)}),
            IntsAttribute("dilations", {node.Literal(2), node.Literal(3)}),
            IntAttribute("group", ir::GroupsOf(input, filters)),
            IntsAttribute("pads", fixed_pads)});
  return b.Transpose(result, {0, 2, 3, 1});
}

Id Attention(Values& values, const ir::Node& node) {
  Builder& b = values.builder();
  const auto number = [&](double value) {
    return b.Scalar(DType::kF32, value);
  };
  const auto operand = [&](size_t i, const Integers& axes) {
    return b.Transpose(values.Whole(node.operands[i]), axes);
  };
  const Id hidden = number(-std::numeric_limits<double>::infinity());
  Id scores =
      b.Op("MatMul", {operand(0, {0, 2, 1, 3}), operand(1, {0, 2, 3, 1})});
  scores =
      b.Op("Mul", {scores, number(ir::ParseNumber(node.text).value_or(1))});
  const bool has_bias = node.operands.size() == 4;
  if (has_bias) scores = b.Op("Add", {scores, values[node.operands[3]].id});
  if (node.sizes[0] != 0) {
    const Size& queries = values.TypeOf(node.operands[0]).shape[1];
    const Size& keys = values.TypeOf(node.operands[1]).shape[1];
    const Id rows =
        b.Reshape(b.Positions(0, queries, 1), {queries}, {queries, 1});
    const Id is_later = b.Op("Less", {rows, b.Positions(0, keys, 1)});
    scores = b.Op("Where", {is_later, hidden, scores});
  }
  Id weights = b.Op("Softmax", {scores}, {IntAttribute("axis", 3)});
  if (has_bias) {
    const Id highest = b.Op("ReduceMax", {scores, b.Ints({3})});
    weights =
        b.Op("Where", {b.Op("Equal", {highest, hidden}), number(0), weights});
  }
  return b.Transpose(b.Op("MatMul", {weights, operand(2, {0, 2, 1, 3})}),
                     {0, 2, 1, 3});
}

}  // namespace

std::optional<Tensor> WriteProduct(Values& values, const ir::Node& node) {
  const Shape& shape = values.TypeOf(node.result()).shape;
  if (node.op == Op::kMatmul) return Tensor{Matmul(values, node), shape};
  if (node.op == Op::kAttention) return Tensor{Attention(values, node), shape};
  // Strides and dilations are attributes, so they cannot be symbolic.
  if (node.op == Op::kConvolution &&
      std::all_of(node.sizes.begin(), node.sizes.begin() + 4,
                  [](const Size& size) { return size.is_constant(); })) {
    return Tensor{Convolution(values, node), shape};
  }
  return std::nullopt;
}

}  // namespace ingot::onnx
