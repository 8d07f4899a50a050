#include "compiler/passes/choose_weight_layouts.h"

#include "compiler/ir/type_rules.h"
#include "compiler/passes/expand_products.h"
#include "compiler/passes/operands.h"
#include "compiler/passes/rewrite.h"

namespace ingot::passes {
namespace {

using format::Layout;
using ir::Node;
using ir::Op;

// Whether a product in `computed` has a kernel for panels of `stored`.
bool HasKernel(DType computed, DType stored) {
  if (stored == DType::kI8)
    return computed == DType::kF32 || computed == DType::kI32;
  return computed == DType::kF32 &&
         (stored == DType::kF32 || ir::TypeSetOf(stored) == ir::kStorageFloats);
}

void ChooseFor(ir::Value matrix, const ir::Type& type, const Operands& operands,
               std::vector<ir::Weight>& weights) {
  const std::optional<WeightUse> use = operands.UseOfWeight(matrix);
  if (!use || (ir::RangeOf(type.shape[1]).high < kHalfPanel &&
               !ir::ProvablyAtMost(type.shape[0], kMostPaddedRows))) {
    return;
  }
  ir::Weight& weight = weights[use->weight];
  if (weight.layout == Layout::kRowMajor && !weight.trainable &&
      HasKernel(type.dtype, weight.type.dtype)) {
    weight.layout = use->layout;
  }
}

}  // namespace

void ChooseWeightLayouts(ir::Module& module) {
  for (ir::Function& function : module.functions) {
    const Operands operands(function);
    ir::ForEachRegion(function.body, [&](const ir::Region& region) {
      for (const Node& node : region.nodes) {
        std::optional<ir::Value> right;
        if (node.op == Op::kMatmul) right = node.operands[1];
        if (node.op == Op::kConvolution && ir::GroupsOf(function, node) == 1)
          right = operands.NarrowMatrixOf(node.operands[1]);
        if (!right) continue;
        ChooseFor(*right, function.types[*right], operands, module.weights);
      }
    });
  }
  ExpandNodes(module, [&](const Node& node, ir::Builder& builder) {
    if (node.op != Op::kWeight) return false;
    const ir::Weight& weight = module.weights[node.Literal(0)];
    if (weight.layout == Layout::kRowMajor ||
        weight.quantization != format::Quantization::kNone) {
      return false;
    }
    BuildFromPanels(weight, node.Literal(0), builder);
    return true;
  });
}

}  // namespace ingot::passes
