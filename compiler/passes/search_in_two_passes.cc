#include "compiler/passes/search_in_two_passes.h"

#include "compiler/ir/array.h"
#include "compiler/passes/rewrite.h"

namespace ingot::passes {

using ir::Op;

void SearchInTwoPasses(ir::Module& module) {
  constexpr int64_t kShortAxis = 7;
  ExpandNodes(module, [](const ir::Node& node, ir::Builder& builder) {
    if (node.op != Op::kArgmax && node.op != Op::kArgmin) return false;
    const ir::Array x(builder, node.operands[0]);
    const int axis = node.Literal(0);
    const ir::Size length = x.shape()[axis];
    if (ir::ProvablyAtMost(length, kShortAxis)) return false;
    const ir::Array extreme =
        x.Reduce(node.op == Op::kArgmax ? Op::kAmax : Op::kAmin, node.sizes);
    ir::Array found = x.Equals(extreme.Broadcast(x.shape()));
    // A NaN is the extreme, if there is one.
    if (ir::IsFloat(x.type()))
      found = found.Apply(Op::kOr, {x.Apply(Op::kNe, {x})});
    const ir::Array positions = x.Positions(axis);
    found.Select(positions, positions.FilledWithSize(length - 1))
        .Reduce(Op::kAmin, node.sizes);
    return true;
  });
}

}  // namespace ingot::passes
