#include "compiler/onnx/graph.h"

#include <algorithm>
#include <ranges>

namespace ingot::onnx {

std::set<Id> RemoveDeadNodes(Graph& graph) {
  std::set<Id> live;
  for (const Port& output : graph.outputs) live.insert(output.id);
  std::vector<Node> kept;
  for (Node& node : std::views::reverse(graph.nodes)) {
    const auto is_live = [&](Id id) { return live.contains(id); };
    if (!node.may_fail && std::ranges::none_of(node.outputs, is_live)) continue;
    live.insert(node.inputs.begin(), node.inputs.end());
    for (Graph& inner : node.graphs) live.merge(RemoveDeadNodes(inner));
    kept.push_back(std::move(node));
  }
  std::ranges::reverse(kept);
  graph.nodes = std::move(kept);
  return live;
}

}  // namespace ingot::onnx
