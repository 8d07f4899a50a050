// Shared machinery of the passes.

#ifndef COMPILER_PASSES_REWRITE_H_
#define COMPILER_PASSES_REWRITE_H_

#include <functional>
#include <vector>

#include "compiler/ir/ir.h"

namespace ingot::passes {

// Returns false to keep the node. Otherwise the last node that it built takes
// over the node's result.
using Expansion = std::function<bool(const ir::Node&, ir::Builder&)>;

inline void ExpandNodes(ir::Function& function, const Expansion& expand) {
  ir::ForEachRegion(function.body, [&](ir::Region& region) {
    std::vector<ir::Node> nodes;
    ir::Builder builder(function, nodes);
    for (ir::Node& node : region.nodes) {
      if (expand(node, builder)) {
        builder.RenameLast(node.result());
      } else {
        nodes.push_back(std::move(node));
      }
    }
    region.nodes = std::move(nodes);
  });
}

inline void ExpandNodes(ir::Module& module, const Expansion& expand) {
  for (ir::Function& function : module.functions) ExpandNodes(function, expand);
}

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_REWRITE_H_
