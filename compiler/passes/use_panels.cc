#include "compiler/passes/use_panels.h"

#include "compiler/passes/rewrite.h"

namespace ingot::passes {

void UsePanels(ir::Module& module) {
  ExpandNodes(module, [](const ir::Node& node, ir::Builder& builder) {
    if (node.op != ir::Op::kMatmul) return false;
    const ir::Type right = builder.TypeOf(node.operands[1]);
    if (right.dtype != DType::kF32) return false;
    const ir::Value panels =
        builder.Add(ir::Op::kPanels, {node.operands[1]},
                    {right.dtype, ir::PanelShape(right.shape)});
    builder.Add(ir::Op::kMatmulPanels, {node.operands[0], panels},
                builder.TypeOf(node.result()));
    return true;
  });
}

}  // namespace ingot::passes
