#include "compiler/passes/operands.h"

#include <ranges>
#include <vector>

#include "compiler/passes/rewrite.h"

namespace ingot::passes {

using format::Layout;
using ir::Node;
using ir::Op;
using ir::Value;

Operands::Operands(ir::Function& function) : function_(function) {
  ir::ForEachRegion(function.body, [&](const ir::Region& region) {
    for (const Node& node : region.nodes) {
      if (node.kind() == ir::OpKind::kMovement || node.op == Op::kCast ||
          node.op == Op::kMul || node.op == Op::kFill ||
          node.op == Op::kWeight || node.op == Op::kDequantize) {
        definitions_.Add(node);
      }
    }
  });
}

Value Operands::BeneathViews(Value value) const {
  while (const Node* node = definitions_.Find(value)) {
    if (node->kind() != ir::OpKind::kMovement) break;
    value = node->operands[0];
  }
  return value;
}

std::optional<DType> Operands::CastFrom(Value value) const {
  const Node* cast = DefinedBy(BeneathViews(value), Op::kCast);
  if (cast == nullptr) return std::nullopt;
  return function_.types[cast->operands[0]].dtype;
}

Value Operands::Uncast(Value value, ir::Builder& builder) const {
  std::vector<const Node*> views;
  while (DefinedBy(value, Op::kCast) == nullptr) {
    views.push_back(definitions_.Find(value));
    value = views.back()->operands[0];
  }
  value = definitions_.Find(value)->operands[0];
  for (const Node* view : views | std::views::reverse) {
    value = builder.Add(
        view->op, {value},
        {builder.TypeOf(value).dtype, builder.TypeOf(view->result()).shape},
        view->sizes);
  }
  return value;
}

bool Operands::IsStored(Value value) const {
  value = BeneathViews(value);
  return DefinedBy(value, Op::kWeight) != nullptr ||
         DefinedBy(value, Op::kDequantize) != nullptr;
}

const Node* Operands::Dequantization(Value value) const {
  const Node* cast = DefinedBy(value, Op::kCast);
  return DefinedBy(cast != nullptr ? cast->operands[0] : value,
                   Op::kDequantize);
}

bool Operands::IsNarrow(Value value) const {
  if (function_.types[value].dtype != DType::kF32) return false;
  if (Dequantization(value) != nullptr) return true;
  const Node* cast = DefinedBy(BeneathViews(value), Op::kCast);
  return cast != nullptr && IsStored(cast->operands[0]) &&
         ir::TypeSetOf(function_.types[cast->operands[0]].dtype) ==
             ir::kStorageFloats;
}

std::optional<Value> Operands::NarrowMatrixOf(Value filters) const {
  const Node* reshape = DefinedBy(filters, Op::kReshape);
  const Node* permute = reshape != nullptr
                            ? DefinedBy(reshape->operands[0], Op::kPermute)
                            : nullptr;
  if (permute == nullptr || permute->sizes != std::vector<ir::Size>{1, 0})
    return std::nullopt;
  const Value matrix = permute->operands[0];
  if (function_.types[matrix].shape[1] != function_.types[filters].shape[0] ||
      !IsNarrow(matrix)) {
    return std::nullopt;
  }
  return matrix;
}

std::vector<Value> Operands::StoredPanels(Value matrix,
                                          ir::Builder& builder) const {
  std::vector<Value> parts = {matrix};
  if (const Node* dequantize = Dequantization(matrix)) {
    parts = dequantize->operands;
  } else if (IsNarrow(matrix)) {
    parts = {Uncast(matrix, builder)};
  }
  for (Value& part : parts) part = Panels(part, builder);
  return parts;
}

std::optional<WeightUse> Operands::UseOfWeight(Value matrix) const {
  const ir::Type& type = function_.types[matrix];
  if (type.rank() != 2 || type.Elements() == 0) return std::nullopt;
  const auto skip = [&](Op op) {
    const Node* node = DefinedBy(matrix, op);
    if (node != nullptr) matrix = node->operands[0];
    return node != nullptr;
  };
  skip(Op::kCast);
  skip(Op::kDequantize);
  const bool transposed = skip(Op::kPermute);
  const bool sliced = skip(Op::kSlice);
  const bool flattened = transposed && !sliced && skip(Op::kReshape);
  const Node* weight = DefinedBy(matrix, Op::kWeight);
  const ir::Shape& shape = function_.types[matrix].shape;
  if (weight == nullptr ||
      (flattened && (shape.size() < 2 || shape[0] != type.shape[1]))) {
    return std::nullopt;
  }
  return WeightUse{weight->Literal(0), transposed ? Layout::kPanelsOfRows
                                                  : Layout::kPanelsOfColumns};
}

void ExpandProducts(ir::Module& module, Op op,
                    const std::function<bool(const Node&, const Operands&,
                                             ir::Builder&)>& expand) {
  for (ir::Function& function : module.functions) {
    const Operands operands(function);
    ExpandNodes(function, [&](const Node& node, ir::Builder& builder) {
      return node.op == op && expand(node, operands, builder);
    });
  }
}

void BuildFromPanels(const ir::Weight& weight, int number,
                     ir::Builder& builder) {
  const ir::Shape shape = weight.Matrix();
  const auto part = [&](Op op, const ir::Type& stored,
                        const std::vector<ir::Size>& place) {
    return builder.Add(Op::kUnpanels, {builder.Add(op, {}, stored, place)},
                       {stored.dtype, {stored.shape[1], shape[1]}});
  };
  Value matrix = part(Op::kWeight, weight.StoredType(), {number});
  if (weight.quantization != format::Quantization::kNone) {
    const bool is_dynamic =
        weight.quantization == format::Quantization::kInt8Dynamic;
    matrix =
        builder.Add(Op::kDequantize,
                    {matrix, part(Op::kScales, weight.ScalesType(),
                                  {number, weight.ScalesOffset()})},
                    {weight.type.dtype, shape}, {}, is_dynamic ? kDynamic : "");
  }
  if (weight.layout == Layout::kPanelsOfRows) {
    builder.Reshape(builder.Permute(matrix, {1, 0}), weight.type.shape);
  }
}

Value Panels(Value matrix, ir::Builder& builder) {
  const ir::Type type = builder.TypeOf(matrix);
  return builder.Add(Op::kPanels, {matrix},
                     {type.dtype, ir::PanelShape(type.shape)});
}

}  // namespace ingot::passes
