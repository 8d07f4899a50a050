#include "compiler/passes/convolutions.h"

#include "compiler/passes/rewrite.h"

namespace ingot::passes {
namespace {

using ir::Builder;
using ir::Node;
using ir::Op;
using ir::Shape;
using ir::Size;
using ir::Type;
using ir::Value;

Value Padded(Value value, int axis, const Size& before, const Size& after,
             Builder& builder) {
  Type type = builder.TypeOf(value);
  const auto zeros = [&](const Size& count) {
    Type part = type;
    part.shape[axis] = count;
    return builder.Fill(part, "0");
  };
  const std::vector<Value> parts = {zeros(before), value, zeros(after)};
  type.shape[axis] = type.shape[axis] + before + after;
  return builder.Add(Op::kConcat, parts, type, {axis});
}

// The filters as a matrix whose rows go by y, then x, then channel.
Value PanelsOf(Value filters, Builder& builder) {
  const Shape shape = builder.TypeOf(filters).shape;
  const Shape matrix = {ir::Product({shape.begin() + 1, shape.end()}),
                        shape[0]};
  return builder.Add(
      Op::kPanels,
      {builder.Reshape(builder.Permute(filters, {2, 3, 1, 0}), matrix)},
      {DType::kF32, ir::PanelShape(matrix)});
}

void Expand(const Node& node, Builder& builder) {
  const Shape filters = builder.TypeOf(node.operands[1]).shape;
  const Type result = builder.TypeOf(node.result());
  Shape rows = result.shape;
  rows[3] = ir::Product({filters.begin() + 1, filters.end()});
  const Value windows =
      builder.Reshape(ConvolutionWindows(node, builder), rows);
  const Value matrix =
      builder.Add(Op::kUnpanels, {PanelsOf(node.operands[1], builder)},
                  {DType::kF32, {rows[3], filters[0]}});
  builder.Add(Op::kMatmul, {windows, matrix}, result);
}

bool SuitsWinograd(const Node& node, const Shape& filters) {
  const std::vector<Size> steps(node.sizes.begin(), node.sizes.begin() + 4);
  return filters[2] == 3 && filters[3] == 3 &&
         steps == std::vector<Size>(4, 1) &&
         ir::ProvablyAtMost(format::kPanelWidth,
                            ir::Min(filters[0], filters[1]));
}

}  // namespace

Value ConvolutionWindows(const Node& convolution, Builder& builder) {
  const Shape filters = builder.TypeOf(convolution.operands[1]).shape;
  const Type result = builder.TypeOf(convolution.result());
  Value image = convolution.operands[0];
  for (const int axis : {1, 2}) {
    const Size& before = convolution.sizes[3 + axis];
    const Size covered =
        (result.shape[axis] - 1) * convolution.sizes[axis - 1] +
        (filters[1 + axis] - 1) * convolution.sizes[1 + axis] + 1;
    const Size after =
        ir::Max(covered - before - builder.TypeOf(image).shape[axis], 0);
    image = Padded(image, axis, before, after, builder);
  }
  for (const int axis : {2, 1}) {
    Type type = builder.TypeOf(image);
    type.shape[axis] = filters[1 + axis];
    type.shape.insert(type.shape.begin() + axis, result.shape[axis]);
    image = builder.Add(
        Op::kWindow, {image}, type,
        {axis, convolution.sizes[axis - 1], convolution.sizes[1 + axis]});
  }
  return builder.Permute(image, {0, 1, 3, 2, 4, 5});
}

void ExpandPointwiseConvolutions(ir::Module& module) {
  ExpandNodes(module, [](const Node& node, Builder& builder) {
    if (node.op != Op::kConvolution) return false;
    const Shape image = builder.TypeOf(node.operands[0]).shape;
    const Shape filters = builder.TypeOf(node.operands[1]).shape;
    const Type result = builder.TypeOf(node.result());
    for (const int axis : {1, 2}) {
      if (filters[1 + axis] != 1 || node.sizes[axis - 1] != 1 ||
          node.sizes[3 + axis] != 0 || image[axis] != result.shape[axis]) {
        return false;
      }
    }
    const Value matrix = builder.Permute(
        builder.Reshape(node.operands[1], {filters[0], filters[1]}), {1, 0});
    builder.Add(Op::kMatmul, {node.operands[0], matrix}, result);
    return true;
  });
}

void ExpandConvolutions(ir::Module& module) {
  ExpandNodes(module, [](const Node& node, Builder& builder) {
    if (node.op != Op::kConvolution) return false;
    Expand(node, builder);
    return true;
  });
}

void PackFilters(ir::Module& module) {
  ExpandNodes(module, [](const Node& node, Builder& builder) {
    if (node.op != Op::kConvolution) return false;
    const Value filters = node.operands[1];
    const Shape shape = builder.TypeOf(filters).shape;
    Value panels = 0;
    if (SuitsWinograd(node, shape)) {
      panels = builder.Add(Op::kWinogradPanels, {filters},
                           {DType::kF32, ir::WinogradShape(shape)});
    } else {
      panels = PanelsOf(filters, builder);
    }
    builder.Add(Op::kConvolution, {node.operands[0], filters, panels},
                builder.TypeOf(node.result()), node.sizes);
    return true;
  });
}

}  // namespace ingot::passes
