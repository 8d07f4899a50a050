#include "compiler/passes/choose_weight_layouts.h"

#include "compiler/passes/expand_products.h"
#include "compiler/passes/rewrite.h"

namespace ingot::passes {
namespace {

using format::Layout;
using ir::Node;
using ir::Op;

// Follows the right operand back to a weight, through views that panels serve.
void ChooseFor(const Node& product, const ir::Function& function,
               const std::vector<const Node*>& definitions,
               std::vector<ir::Weight>& weights) {
  const ir::Type& right = function.types[product.operands[1]];
  if (right.dtype != DType::kF32 || right.rank() != 2 ||
      right.Elements() == 0) {
    return;
  }
  if (ir::RangeOf(right.shape[1]).high < kHalfPanel &&
      !ir::ProvablyAtMost(right.shape[0], kMostPaddedRows)) {
    return;
  }
  const Node* node = definitions[product.operands[1]];
  const auto skip = [&](Op op) {
    if (node == nullptr || node->op != op) return false;
    node = definitions[node->operands[0]];
    return true;
  };
  const bool transposed = skip(Op::kPermute);
  const bool sliced = skip(Op::kSlice);
  const bool flattened = transposed && !sliced && skip(Op::kReshape);
  if (node == nullptr || node->op != Op::kWeight) return;
  ir::Weight& weight = weights[node->Literal(0)];
  if (flattened &&
      (weight.type.rank() < 2 || weight.type.shape[0] != right.shape[1])) {
    return;
  }
  if (weight.layout != Layout::kRowMajor || weight.trainable) return;
  weight.layout = transposed ? Layout::kPanelsOfRows : Layout::kPanelsOfColumns;
}

}  // namespace

void ChooseWeightLayouts(ir::Module& module) {
  for (ir::Function& function : module.functions) {
    std::vector<const Node*> definitions(function.types.size());
    std::vector<const Node*> products;
    ir::ForEachRegion(function.body, [&](const ir::Region& region) {
      for (const Node& node : region.nodes) {
        for (const ir::Value value : node.results) definitions[value] = &node;
        if (node.op == Op::kMatmul) products.push_back(&node);
      }
    });
    for (const Node* product : products) {
      ChooseFor(*product, function, definitions, module.weights);
    }
  }
  ExpandNodes(module, [&](const Node& node, ir::Builder& builder) {
    if (node.op != Op::kWeight) return false;
    const ir::Weight& weight = module.weights[node.Literal(0)];
    if (weight.layout == Layout::kRowMajor) return false;
    const ir::Type stored = weight.StoredType();
    const ir::Value panels = builder.Add(Op::kWeight, {}, stored, node.sizes);
    if (weight.layout == Layout::kPanelsOfColumns) {
      builder.Add(Op::kUnpanels, {panels}, weight.type);
      return true;
    }
    const ir::Value matrix =
        builder.Add(Op::kUnpanels, {panels},
                    {stored.dtype, {stored.shape[1], weight.type.shape[0]}});
    builder.Reshape(builder.Permute(matrix, {1, 0}), weight.type.shape);
    return true;
  });
}

}  // namespace ingot::passes
