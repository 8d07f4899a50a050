#include "tools/cli/graph_lines.h"

#include <map>
#include <sstream>
#include <utility>

#include "compiler/inspect/model.h"
#include "compiler/inspect/outline.h"
#include "compiler/ir/printer.h"

namespace ingot::cli {
namespace {

void SinkWeights(ir::Region& body) {
  std::map<ir::Value, ir::Node> waiting;
  std::vector<ir::Node> nodes;
  for (ir::Node& node : body.nodes) {
    if (node.op == ir::Op::kWeight || node.op == ir::Op::kState) {
      waiting[node.result()] = node;
      continue;
    }
    ir::ForEachUse(node, [&](ir::Value value) {
      if (auto weight = waiting.extract(value)) {
        nodes.push_back(std::move(weight.mapped()));
        nodes.back().origin = node.origin;
      }
    });
    nodes.push_back(std::move(node));
  }
  for (auto& [value, weight] : waiting) nodes.push_back(std::move(weight));
  body.nodes = std::move(nodes);
}

// One for each line that the printer gives the region.
void ListOrigins(const ir::Region& region, int32_t outer,
                 std::vector<int32_t>& origins) {
  origins.push_back(outer);
  for (const ir::Node& node : region.nodes) {
    origins.push_back(node.origin);
    for (const ir::Region& inner : node.regions) {
      ListOrigins(inner, node.origin, origins);
    }
  }
  origins.insert(origins.end(), 2, outer);
}

}  // namespace

GraphLines ListGraph(std::string_view graph_file, std::string_view source_map) {
  const inspect::Model model = inspect::ReadModel(graph_file, source_map);
  inspect::Outline flat = MakeOutline(model, inspect::Form::kFlat);
  GraphLines listed;
  for (ir::Function& function : flat.module.functions) {
    SinkWeights(function.body);
    std::vector<int32_t> origins;
    ListOrigins(function.body, 0, origins);
    // The guards give the ranges of all but late symbols.
    std::istringstream text(
        ir::ToString(ir::Module{.functions = {function}},
                     {.ranges = !function.late_symbols.empty()}));
    for (const int32_t origin : origins) {
      std::getline(text, listed.lines.emplace_back());
      listed.places.push_back(model.PlaceOf(origin));
    }
  }
  return listed;
}

}  // namespace ingot::cli
