#include "compiler/passes/use_panels.h"

#include <vector>

#include "compiler/passes/operands.h"

namespace ingot::passes {

void UsePanels(ir::Module& module) {
  ExpandProducts(
      module, ir::Op::kMatmul,
      [](const ir::Node& node, const Operands& operands, ir::Builder& builder) {
        const ir::Value right = node.operands[1];
        if (builder.TypeOf(right).dtype != DType::kF32) return false;
        std::vector<ir::Value> parts = operands.StoredPanels(right, builder);
        parts.insert(parts.begin(), node.operands[0]);
        builder.Add(ir::Op::kMatmulPanels, parts,
                    builder.TypeOf(node.result()));
        return true;
      });
}

}  // namespace ingot::passes
