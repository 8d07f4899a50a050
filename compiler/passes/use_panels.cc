#include "compiler/passes/use_panels.h"

#include <vector>

#include "compiler/passes/operands.h"

namespace ingot::passes {

void UsePanels(ir::Module& module) {
  ExpandProducts(module, [](const ir::Node& node, const Operands& operands,
                            ir::Builder& builder) {
    const ir::Value right = node.operands[1];
    if (builder.TypeOf(right).dtype != DType::kF32) return false;
    std::vector<ir::Value> parts = {right};
    if (const ir::Node* dequantize = operands.Dequantization(right)) {
      parts = dequantize->operands;
    } else if (operands.IsNarrow(right)) {
      parts = {operands.Uncast(right, builder)};
    }
    for (ir::Value& part : parts) part = Panels(part, builder);
    parts.insert(parts.begin(), node.operands[0]);
    builder.Add(ir::Op::kMatmulPanels, parts, builder.TypeOf(node.result()));
    return true;
  });
}

}  // namespace ingot::passes
