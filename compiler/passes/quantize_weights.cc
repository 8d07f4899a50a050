#include "compiler/passes/quantize_weights.h"

#include <optional>
#include <vector>

#include "compiler/ir/type_rules.h"
#include "compiler/passes/operands.h"
#include "compiler/passes/rewrite.h"

namespace ingot::passes {
namespace {

using format::Layout;
using format::Quantization;
using ir::Node;
using ir::Op;
using ir::Value;

// Of a weight whose first axis is also that of `value`.
std::optional<WeightUse> UseByRows(Value value, const ir::Function& function,
                                   const Operands& operands) {
  const ir::Size& rows = function.types[value].shape[0];
  for (const Op op : {Op::kReshape, Op::kCast, Op::kReshape}) {
    if (const Node* node = operands.DefinedBy(value, op))
      value = node->operands[0];
  }
  const Node* weight = operands.DefinedBy(value, Op::kWeight);
  const ir::Shape& shape = function.types[value].shape;
  if (weight == nullptr || shape.size() < 2 || shape[0] != rows)
    return std::nullopt;
  return WeightUse{weight->Literal(0), Layout::kPanelsOfRows};
}

// A product decides, as it alone is slow in the other layout.
void FindLayouts(ir::Function& function, std::vector<Layout>& of_products,
                 std::vector<Layout>& of_others) {
  const Operands operands(function);
  const auto note = [](const std::optional<WeightUse>& use,
                       std::vector<Layout>& layouts) {
    if (use && layouts[use->weight] == Layout::kRowMajor)
      layouts[use->weight] = use->layout;
  };
  ir::ForEachRegion(function.body, [&](const ir::Region& region) {
    for (const Node& node : region.nodes) {
      if (node.op == Op::kMatmul) {
        note(operands.UseOfWeight(node.operands[1]), of_products);
      } else if (node.op == Op::kConvolution &&
                 ir::GroupsOf(function, node) == 1) {
        const auto matrix = operands.NarrowMatrixOf(node.operands[1]);
        note(matrix ? operands.UseOfWeight(*matrix)
                    : UseByRows(node.operands[1], function, operands),
             of_others);
      } else if (node.op == Op::kGather && node.sizes[0] == 0 &&
                 function.types[node.operands[0]].rank() == 2) {
        note(UseByRows(node.operands[0], function, operands), of_others);
      }
    }
  });
}

bool Gains(const ir::Weight& weight) {
  const bool is_float = weight.type.dtype == DType::kF32 ||
                        ir::TypeSetOf(weight.type.dtype) == ir::kStorageFloats;
  return is_float && !weight.trainable && weight.layout != Layout::kRowMajor &&
         (weight.StoredType().Bytes() + weight.ScalesType().Bytes())
                 .constant() < weight.type.Bytes().constant();
}

}  // namespace

void QuantizeWeights(ir::Module& module) {
  std::vector<Layout> of_products(module.weights.size());
  std::vector<Layout> of_others(module.weights.size());
  for (ir::Function& function : module.functions) {
    FindLayouts(function, of_products, of_others);
  }
  for (size_t i = 0; i < module.weights.size(); ++i) {
    ir::Weight& weight = module.weights[i];
    if (weight.quantization == Quantization::kNone) continue;
    weight.layout =
        of_products[i] != Layout::kRowMajor ? of_products[i] : of_others[i];
    // A tied table scores every token, which four bits would do badly.
    if (weight.quantization == Quantization::kInt4 &&
        of_products[i] != Layout::kRowMajor &&
        of_others[i] != Layout::kRowMajor) {
      weight.quantization = Quantization::kInt8;
    }
    if (Gains(weight)) continue;
    weight.layout = Layout::kRowMajor;
    weight.quantization = Quantization::kNone;
  }
  ExpandNodes(module, [&](const Node& node, ir::Builder& builder) {
    if (node.op != Op::kWeight) return false;
    const ir::Weight& weight = module.weights[node.Literal(0)];
    if (weight.quantization == Quantization::kNone) return false;
    BuildFromPanels(weight, node.Literal(0), builder);
    return true;
  });
}

}  // namespace ingot::passes
