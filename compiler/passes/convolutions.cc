#include "compiler/passes/convolutions.h"

#include "compiler/ir/array.h"
#include "compiler/passes/operands.h"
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
Value MatrixOf(Value filters, Builder& builder) {
  const Shape shape = builder.TypeOf(filters).shape;
  return builder.Reshape(
      builder.Permute(filters, {2, 3, 1, 0}),
      {ir::Product({shape.begin() + 1, shape.end()}), shape[0]});
}

bool Expand(const Node& node, const Operands& operands, Builder& builder) {
  Value matrix = MatrixOf(node.operands[1], builder);
  const Type type = builder.TypeOf(matrix);
  // Panels would be a derived value, and so a wide copy of quantised filters.
  const std::optional<Value> narrow = operands.NarrowMatrixOf(node.operands[1]);
  if (!narrow || operands.Dequantization(*narrow) == nullptr) {
    matrix = builder.Add(Op::kUnpanels, {Panels(matrix, builder)}, type);
  }
  const Type result = builder.TypeOf(node.result());
  Shape rows = result.shape;
  rows[3] = type.shape[0];
  const Value windows =
      builder.Reshape(ConvolutionWindows(node, builder), rows);
  builder.Add(Op::kMatmul, {windows, matrix}, result);
  return true;
}

bool SuitsWinograd(const Node& node, const Shape& filters) {
  const std::vector<Size> steps(node.sizes.begin(), node.sizes.begin() + 4);
  return filters[2] == 3 && filters[3] == 3 &&
         steps == std::vector<Size>(4, 1) &&
         ir::ProvablyAtMost(format::kPanelWidth,
                            ir::Min(filters[0], filters[1]));
}

bool Pack(const Node& node, const Operands& operands, Builder& builder) {
  const Type filters = builder.TypeOf(node.operands[1]);
  const bool winograd = SuitsWinograd(node, filters.shape);
  std::vector<Value> parts = node.operands;
  if (const auto narrow = operands.NarrowMatrixOf(parts[1])) {
    // Only their shape is needed, and their values would be a wide copy.
    parts[1] = builder.Fill(filters, "0");
    for (const Value panels : operands.StoredPanels(*narrow, builder))
      parts.push_back(panels);
  } else if (winograd) {
    parts.push_back(
        builder.Add(Op::kWinogradPanels, {parts[1]},
                    {DType::kF32, ir::WinogradShape(filters.shape)}));
  } else {
    parts.push_back(Panels(MatrixOf(parts[1], builder), builder));
  }
  builder.Add(Op::kConvolution, parts, builder.TypeOf(node.result()),
              node.sizes, winograd ? ir::kWinograd : "");
  return true;
}

// So few filters would leave a panel mostly empty. Each column of taps becomes
// filters of its own, and their results are then shifted and added.
bool SpreadColumns(const Node& node, const Operands& operands,
                   Builder& builder) {
  constexpr int64_t kMostFilters = 5;
  constexpr int64_t kFewestTerms = 16;
  constexpr int64_t kMostColumns = 15;
  const ir::Array filters(builder, node.operands[1]);
  const Shape shape = filters.shape();
  const Size& columns = shape[3];
  if (!columns.is_constant() || columns.constant() < 2 ||
      columns.constant() > kMostColumns || node.sizes[1] != 1 ||
      !ir::ProvablyAtMost(shape[0], kMostFilters) ||
      !ir::ProvablyAtMost(kFewestTerms, shape[1] * shape[2]) ||
      operands.NarrowMatrixOf(node.operands[1])) {
    return false;
  }
  const Shape result = builder.TypeOf(node.result()).shape;
  const Size& dilation = node.sizes[3];
  const ir::Array spread =
      filters.Permute({3, 0, 1, 2})
          .Reshape({columns * shape[0], shape[1], shape[2], 1});
  const Shape wide = {result[0], result[1],
                      result[2] + (columns - 1) * dilation, columns * shape[0]};
  const ir::Array parts(
      builder, builder.Add(Op::kConvolution, {node.operands[0], spread.value()},
                           {DType::kF32, wide}, node.sizes));
  const auto column = [&](int64_t number) {
    return parts.Slice(2, dilation * number, result[2])
        .Slice(3, shape[0] * number, shape[0]);
  };
  ir::Array sum = column(0);
  for (int64_t number = 1; number < columns.constant(); ++number)
    sum = sum + column(number);
  return true;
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
  ExpandProducts(module, Op::kConvolution, Expand);
}

void SpreadFewFilters(ir::Module& module) {
  ExpandProducts(module, Op::kConvolution, SpreadColumns);
}

void PackFilters(ir::Module& module) {
  ExpandProducts(module, Op::kConvolution, Pack);
}

}  // namespace ingot::passes
