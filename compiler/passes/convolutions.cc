#include "compiler/passes/convolutions.h"

#include <bit>

#include "compiler/base/text.h"
#include "compiler/ir/array.h"
#include "compiler/ir/type_rules.h"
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

// The [N, H', W', Y, X, C] view of what each pixel of the result reads.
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

Size DepthOf(const Shape& filters) {
  return ir::Product({filters.begin() + 1, filters.end()});
}

// The filters as a matrix whose rows go by y, then x, then channel.
Value MatrixOf(Value filters, Builder& builder) {
  const Shape shape = builder.TypeOf(filters).shape;
  return builder.Reshape(builder.Permute(filters, {2, 3, 1, 0}),
                         {DepthOf(shape), shape[0]});
}

// Such a matrix for each group, in which `fold` rows have become one.
ir::Array MatricesOf(const ir::Array& filters, int64_t groups, int64_t fold) {
  const Shape shape = filters.shape();
  const Size members = ir::FloorDiv(shape[0], groups);
  const Size rows = ir::FloorDiv(DepthOf(shape), fold);
  return filters.Permute({0, 2, 3, 1})
      .Reshape({groups, members, rows, fold})
      .Permute({0, 2, 1, 3})
      .Reshape({groups, rows, members * fold});
}

bool ExpandGroups(const Node& node, int64_t groups, Builder& builder) {
  ir::Array(builder, WindowsByGroup(node, builder))
      .Matmul(MatricesOf({builder, node.operands[1]}, groups, 1))
      .Permute({1, 0, 2})
      .Reshape(builder.TypeOf(node.result()).shape);
  return true;
}

bool Expand(const Node& node, const Operands& operands, Builder& builder) {
  const int64_t groups = ir::GroupsOf(builder, node);
  if (groups > 1) return ExpandGroups(node, groups, builder);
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

bool SuitsWinograd(const Node& node, const Shape& filters, int64_t groups) {
  const std::vector<Size> steps(node.sizes.begin(), node.sizes.begin() + 4);
  return filters[2] == 3 && filters[3] == 3 &&
         steps == std::vector<Size>(4, 1) &&
         ir::ProvablyAtMost(format::kPanelWidth,
                            ir::Min(filters[0], filters[1])) &&
         (groups == 1 ||
          ir::Mod(filters[0], groups * format::kPanelWidth) == 0);
}

// How many terms of each of so many filters would fill a panel.
int64_t FullFold(const Size& filters) {
  if (!filters.is_constant() || filters == 0) return 1;
  const auto panel = static_cast<uint64_t>(format::kPanelWidth);
  return static_cast<int64_t>(
      std::max<uint64_t>(std::bit_floor(panel / filters.constant()), 1));
}

// The terms that lie side by side in a panel must do so in the image too.
int64_t ChooseFold(const Node& node, const Shape& filters, int64_t groups) {
  // A folded sum is not taken in blocks, so it must be short.
  constexpr int64_t kMostTermsInALane = 2048;
  const Size run =
      groups == 1 && node.sizes[3] == 1 ? filters[1] * filters[3] : filters[1];
  int64_t fold = FullFold(ir::FloorDiv(filters[0], groups));
  while (ir::Mod(run, fold) != 0) fold /= 2;
  return ir::ProvablyAtMost(DepthOf(filters), kMostTermsInALane * fold) ? fold
                                                                        : 1;
}

bool Pack(const Node& node, const Operands& operands, Builder& builder) {
  const Type filters = builder.TypeOf(node.operands[1]);
  const int64_t groups = ir::GroupsOf(builder, node);
  const bool winograd = SuitsWinograd(node, filters.shape, groups);
  std::string text = winograd ? ir::kWinograd : "";
  std::vector<Value> parts = node.operands;
  const auto narrow = operands.NarrowMatrixOf(parts[1]);
  if (narrow && groups == 1) {
    // Only their shape is needed, and their values would be a wide copy.
    parts[1] = builder.Fill(filters, "0");
    for (const Value panels : operands.StoredPanels(*narrow, builder))
      parts.push_back(panels);
  } else if (winograd) {
    parts.push_back(
        builder.Add(Op::kWinogradPanels, {parts[1]},
                    {DType::kF32, ir::WinogradShape(filters.shape)}));
  } else {
    const int64_t fold = ChooseFold(node, filters.shape, groups);
    if (fold > 1) text = Cat(fold);
    parts.push_back(
        Panels(MatricesOf({builder, parts[1]}, groups, fold).value(), builder));
  }
  builder.Add(Op::kConvolution, parts, builder.TypeOf(node.result()),
              node.sizes, text);
  return true;
}

// So few filters would leave a panel mostly empty, unless they fold. Each
// column of taps becomes filters of its own, and their results are then shifted
// and added.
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
      ir::GroupsOf(builder, node) > 1 ||
      ChooseFold(node, shape, 1) == FullFold(shape[0]) ||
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

Value WindowsByGroup(const Node& convolution, Builder& builder) {
  const int64_t groups = ir::GroupsOf(builder, convolution);
  const Shape filters = builder.TypeOf(convolution.operands[1]).shape;
  const ir::Array windows(builder, ConvolutionWindows(convolution, builder));
  const Shape shape = windows.shape();
  const Size pixels = shape[0] * shape[1] * shape[2];
  const Shape rows = {groups, pixels, DepthOf(filters)};
  if (groups == 1) return windows.Reshape(rows).value();
  return windows.Reshape({pixels, shape[3], shape[4], groups, filters[1]})
      .Permute({3, 0, 1, 2, 4})
      .Reshape(rows)
      .value();
}

void ExpandPointwiseConvolutions(ir::Module& module) {
  ExpandNodes(module, [](const Node& node, Builder& builder) {
    if (node.op != Op::kConvolution || ir::GroupsOf(builder, node) > 1)
      return false;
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
