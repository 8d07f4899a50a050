#include "compiler/ir/ir.h"

#include <algorithm>

#include "compiler/base/error.h"
#include "compiler/base/text.h"
#include "runtime/format/quantization.h"

namespace ingot::ir {

Value Function::NewValue(Type type) {
  if (types.size() >= kMaxValues) {
    throw UserError(Cat("the graph has over ", kMaxValues,
                        " nodes; split the model into several entry points"));
  }
  types.push_back(std::move(type));
  return static_cast<Value>(types.size() - 1);
}

Shape Weight::Matrix() const {
  if (layout == format::Layout::kPanelsOfColumns) return type.shape;
  return {Product({type.shape.begin() + 1, type.shape.end()}), type.shape[0]};
}

Type Weight::StoredType() const {
  if (layout == format::Layout::kRowMajor) return type;
  const Shape matrix = Matrix();
  if (quantization == format::Quantization::kNone) {
    return {type.dtype, PanelShape(matrix)};
  }
  const format::QuantizedColumn column(quantization, matrix[0].constant());
  return {column.code_type, PanelShape({column.codes, matrix[1]})};
}

Type Weight::ScalesType() const {
  const Shape matrix = Matrix();
  const format::QuantizedColumn column(quantization, matrix[0].constant());
  return {column.scale_type, PanelShape({column.scales, matrix[1]})};
}

int64_t Weight::ScalesOffset() const {
  const Shape matrix = Matrix();
  return format::QuantizedColumn(quantization, matrix[0].constant())
      .ScalesOffset(matrix[1].constant());
}

Shape PanelShape(const Shape& shape) {
  Shape panels(shape.begin(), shape.end() - 2);
  panels.push_back(CeilDiv(shape.back(), format::kPanelWidth));
  panels.push_back(shape[shape.size() - 2]);
  panels.emplace_back(format::kPanelWidth);
  return panels;
}

Shape WinogradShape(const Shape& filters) {
  constexpr int64_t kPoints = 16;
  return PanelShape({kPoints, filters[1], filters[0]});
}

Value Builder::Add(Op op, std::vector<Value> operands, Type type,
                   std::vector<Size> sizes, std::string text) {
  const Value result = function_.NewValue(std::move(type));
  nodes_.push_back({.op = op,
                    .sizes = std::move(sizes),
                    .operands = std::move(operands),
                    .text = std::move(text),
                    .results = {result}});
  return result;
}

Value Builder::Elementwise(Op op, std::vector<Value> operands) {
  Type type = TypeOf(operands.back());
  if (Has(op, kComparison)) type.dtype = DType::kBool;
  return Add(op, std::move(operands), std::move(type));
}

Value Builder::Fill(Type type, std::string text) {
  return Add(Op::kFill, {}, std::move(type), {}, std::move(text));
}

Value Builder::Reshape(Value value, Shape shape) {
  return Add(Op::kReshape, {value}, {TypeOf(value).dtype, std::move(shape)});
}

Value Builder::Broadcast(Value value, Shape shape) {
  return Add(Op::kBroadcast, {value}, {TypeOf(value).dtype, std::move(shape)});
}

Value Builder::Permute(Value value, const std::vector<int>& axes) {
  const Type source = TypeOf(value);
  Type type{source.dtype, {}};
  for (const int axis : axes) type.shape.push_back(source.shape[axis]);
  return Add(Op::kPermute, {value}, type, {axes.begin(), axes.end()});
}

Value Builder::Reduce(Op op, Value value, int axis) {
  Type type = TypeOf(value);
  type.shape[axis] = 1;
  return Add(op, {value}, type, {axis});
}

Value Builder::Slice(Value value, int axis, const Size& start,
                     const Size& count, const Size& step) {
  Type type = TypeOf(value);
  type.shape[axis] = count;
  return Add(Op::kSlice, {value}, type, {axis, start, step});
}

void ForEachUse(const Node& node, const std::function<void(Value)>& visit) {
  for (const Value operand : node.operands) visit(operand);
  for (const Region& region : node.regions) {
    for (const Node& inner : region.nodes) ForEachUse(inner, visit);
    for (const Value result : region.results) visit(result);
  }
}

void ForEachRegion(Region& region, const std::function<void(Region&)>& visit) {
  for (Node& node : region.nodes) {
    for (Region& inner : node.regions) ForEachRegion(inner, visit);
  }
  visit(region);
}

bool HasEffects(const Node& node) {
  // Binding a symbol fails the call if its size is out of range.
  if (node.kind() == OpKind::kEffect || node.op == Op::kCall ||
      !node.binds.empty()) {
    return true;
  }
  return std::ranges::any_of(node.regions, [](const Region& region) {
    return std::ranges::any_of(region.nodes, HasEffects);
  });
}

bool IsWidening(const Function& function, const Node& node) {
  if (node.op != Op::kCast) return false;
  const DType from = function.types[node.operands[0]].dtype;
  return (from == DType::kI8 || TypeSetOf(from) == kStorageFloats) &&
         DTypeBytes(function.types[node.result()].dtype) > DTypeBytes(from);
}

std::optional<Value> AttentionBias(const Function& function, const Node& node) {
  if (node.operands.size() < 4 ||
      function.types[node.operands[3]].dtype == DType::kI64) {
    return std::nullopt;
  }
  return node.operands[3];
}

std::optional<Value> AttentionEnds(const Function& function, const Node& node) {
  if (node.operands.size() < 4 ||
      function.types[node.operands.back()].dtype != DType::kI64) {
    return std::nullopt;
  }
  return node.operands.back();
}

}  // namespace ingot::ir
