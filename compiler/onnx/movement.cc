// Operators that make, move or pick elements without computing on them.

#include <algorithm>
#include <charconv>

#include "compiler/ir/type_rules.h"
#include "compiler/onnx/operators.h"

namespace ingot::onnx {
namespace {

using ir::Op;
using ir::Shape;
using ir::Size;

std::string Axis(const ir::Node& node) {
  return IntAttribute("axis", node.Literal(0));
}

Tensor Fill(Builder& b, DType dtype, const std::string& text) {
  const double number = ir::ParseNumber(text).value_or(0);
  int64_t integer = 0;
  const char* const end = text.data() + text.size();
  const bool is_integer = ir::TypeSetOf(dtype) == ir::kIntegers &&
                          std::from_chars(text.data(), end, integer).ptr == end;
  return {
      .id = is_integer ? b.Integer(dtype, integer) : b.Scalar(dtype, number),
      .constant = number};
}

bool OnlyPrependsOnes(const Shape& from, const Shape& to) {
  if (to.size() < from.size()) return false;
  const auto rest = to.end() - std::ssize(from);
  return std::equal(from.begin(), from.end(), rest) &&
         std::count(to.begin(), rest, 1) == rest - to.begin();
}

Tensor Permute(Values& values, const ir::Node& node) {
  const Tensor source = values.Ranked(node.operands[0]);
  Integers axes;
  Shape shape;
  for (const Size& axis : node.sizes) {
    axes.push_back(axis.constant());
    shape.push_back(source.shape[axis.constant()]);
  }
  return {values.builder().Transpose(source.id, axes), shape};
}

Id Slice(Values& values, const ir::Node& node) {
  Builder& b = values.builder();
  const Id source = values.Whole(node.operands[0]);
  const Size& start = node.sizes[1];
  const Size& step = node.sizes[2];
  const Size& count = values.TypeOf(node.result()).shape[node.Literal(0)];
  // Slice would count a backward slice's end of -1 from the other side.
  if (ir::RangeOf(step).low <= 0) {
    return b.Op("Gather", {source, b.Positions(start, count, step)},
                {Axis(node)});
  }
  return b.Op("Slice",
              {source, b.Evaluate(start), b.Evaluate(start + count * step),
               b.Evaluate(node.sizes[0]), b.Evaluate(step)});
}

Id Window(Values& values, const ir::Node& node) {
  Builder& b = values.builder();
  const Shape& shape = values.TypeOf(node.result()).shape;
  const Size& count = shape[node.Literal(0)];
  const Id starts =
      b.Reshape(b.Positions(0, count, node.sizes[1]), {count}, {count, 1});
  const Id offsets = b.Positions(0, shape[node.Literal(0) + 1], node.sizes[2]);
  return b.Op("Gather",
              {values.Whole(node.operands[0]), b.Op("Add", {starts, offsets})},
              {Axis(node)});
}

Id Update(Values& values, const ir::Node& node) {
  Builder& b = values.builder();
  const Shape& shape = values.TypeOf(node.operands[1]).shape;
  const Size& count = shape[node.Literal(0)];
  Shape column(shape.size() - node.Literal(0), 1);
  column[0] = count;
  const Id positions = b.Reshape(
      b.Positions(node.sizes[1], count, node.sizes[2]), {count}, column);
  return b.Op("ScatterElements",
              {values.Whole(node.operands[0]),
               b.Op("Expand", {positions, b.EvaluateAll(shape)}),
               values.Whole(node.operands[1])},
              {Axis(node)});
}

Id Clamp(Values& values, const ir::Node& node, Id index) {
  Builder& b = values.builder();
  const Size& length = values.TypeOf(node.operands[0]).shape[node.Literal(0)];
  return b.Op("Clip",
              {index, b.EvaluateScalar(0), b.EvaluateScalar(length - 1)});
}

Id Gather(Values& values, const ir::Node& node) {
  Builder& b = values.builder();
  const Id source = values.Whole(node.operands[0]);
  const Tensor index = values.Ranked(node.operands[1]);
  const Size& count = values.TypeOf(node.result()).shape[node.Literal(0)];
  Shape line(index.shape.size(), 1);
  line[node.Literal(0)] = count;
  if (index.shape == line) {
    const Id positions = b.Reshape(index.id, line, {count});
    return b.Op("Gather", {source, Clamp(values, node, positions)},
                {Axis(node)});
  }
  return b.Op("GatherElements",
              {source, Clamp(values, node, values.Whole(node.operands[1]))},
              {Axis(node)});
}

Id Scatter(Values& values, const ir::Node& node) {
  Builder& b = values.builder();
  const DType dtype = values.TypeOf(node.result()).dtype;
  const bool sets = node.text == "set";
  const DType wide = sets ? dtype : Widened(dtype);
  const Id result =
      b.Op("ScatterElements",
           {b.Cast(values.Whole(node.operands[0]), dtype, wide),
            Clamp(values, node, values.Whole(node.operands[1])),
            b.Cast(values.Whole(node.operands[2]), dtype, wide)},
           {Axis(node), TextAttribute("reduction", sets ? "none" : node.text)});
  return b.Cast(result, wide, dtype);
}

Id Concat(Values& values, const ir::Node& node) {
  Ids parts;
  for (const ir::Value part : node.operands) {
    parts.push_back(values.Whole(part));
  }
  return values.builder().Op("Concat", parts, {Axis(node)});
}

}  // namespace

std::optional<Tensor> WriteMovement(Values& values, const ir::Node& node) {
  Builder& b = values.builder();
  const auto& [dtype, shape] = values.TypeOf(node.result());
  if (node.kind() == ir::OpKind::kMovement &&
      values[node.operands[0]].shape.empty()) {
    return values[node.operands[0]];
  }
  switch (node.op) {
    case Op::kFill:
      return Fill(b, dtype, node.text);
    case Op::kSize:
      return Tensor{b.EvaluateScalar(node.sizes[0])};
    case Op::kIota:
      return Tensor{b.Positions(0, shape[0], 1), shape};
    case Op::kBroadcast:
      return values[node.operands[0]];
    case Op::kReshape: {
      const ir::Value source = node.operands[0];
      const Shape& from = values.TypeOf(source).shape;
      if (OnlyPrependsOnes(from, shape)) return values[source];
      return Tensor{b.Reshape(values.Whole(source), from, shape), shape};
    }
    case Op::kPermute:
      return Permute(values, node);
    case Op::kSlice:
      return Tensor{Slice(values, node), shape};
    case Op::kWindow:
      return Tensor{Window(values, node), shape};
    case Op::kUpdate:
      return Tensor{Update(values, node), shape};
    case Op::kGather:
      return Tensor{Gather(values, node), shape};
    case Op::kScatter:
      return Tensor{Scatter(values, node), shape};
    case Op::kConcat:
      return Tensor{Concat(values, node), shape};
    default:
      return std::nullopt;
  }
}

}  // namespace ingot::onnx
