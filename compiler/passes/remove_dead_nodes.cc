#include "compiler/passes/remove_dead_nodes.h"

#include <algorithm>

namespace ingot::passes {
namespace {

void Sweep(ir::Region& region, std::vector<bool>& live) {
  for (const ir::Value result : region.results) live[result] = true;
  std::vector<ir::Node> kept;
  for (size_t i = region.nodes.size(); i-- > 0;) {
    ir::Node& node = region.nodes[i];
    const bool is_read =
        std::ranges::any_of(node.results, [&](ir::Value v) { return live[v]; });
    if (!is_read && !ir::HasEffects(node)) continue;
    for (const ir::Value operand : node.operands) live[operand] = true;
    for (ir::Region& inner : node.regions) Sweep(inner, live);
    kept.push_back(std::move(node));
  }
  std::ranges::reverse(kept);
  region.nodes = std::move(kept);
}

}  // namespace

void RemoveDeadNodes(ir::Module& module) {
  for (ir::Function& function : module.functions) {
    std::vector<bool> live(function.types.size());
    Sweep(function.body, live);
  }
}

}  // namespace ingot::passes
