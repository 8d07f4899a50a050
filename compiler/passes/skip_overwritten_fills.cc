#include "compiler/passes/skip_overwritten_fills.h"

#include <algorithm>

#include "compiler/ir/late_symbols.h"

namespace ingot::passes {

const ir::Node* FindFillingUpdate(const ir::Function& function,
                                  const ir::Node& loop, size_t slot) {
  const ir::Region& body = loop.regions[0];
  const ir::Value before = body.parameters[slot];
  const ir::Value after = body.results[slot];
  if (ir::NamesAny(function.types[before].shape, loop.binds)) return nullptr;
  const auto update =
      std::ranges::find(body.nodes, std::vector{after}, &ir::Node::results);
  if (update == body.nodes.end() || update->op != ir::Op::kUpdate ||
      update->operands[0] != before)
    return nullptr;
  int uses = 0;
  ir::ForEachUse(loop, [&](ir::Value value) {
    uses += value == before || value == after ? 1 : 0;
  });
  const int axis = update->Literal(0);
  const ir::Size& count = loop.sizes[0];
  const ir::Size& start = update->sizes[1];
  const bool fills = uses == 2 && function.types[before].shape[axis] == count &&
                     function.types[update->operands[1]].shape[axis] == 1 &&
                     (start == body.index || start == count - 1 - *body.index);
  return fills ? &*update : nullptr;
}

void SkipOverwrittenFills(ir::Module& module) {
  for (ir::Function& function : module.functions) {
    ir::ForEachRegion(function.body, [&](ir::Region& region) {
      std::vector<ir::Node> nodes;
      ir::Builder builder(function, nodes);
      for (ir::Node& node : region.nodes) {
        for (size_t i = 0; node.op == ir::Op::kLoop && i < node.operands.size();
             ++i) {
          if (FindFillingUpdate(function, node, i) == nullptr) continue;
          node.operands[i] =
              builder.Add(ir::Op::kEmpty, {}, builder.TypeOf(node.operands[i]));
        }
        nodes.push_back(std::move(node));
      }
      region.nodes = std::move(nodes);
    });
  }
}

}  // namespace ingot::passes
