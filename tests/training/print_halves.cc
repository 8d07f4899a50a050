// Differentiates a graph file, and prints the result for the reference
// interpreter, which checks each index and compiles nothing.
//
// Usage: print_halves <GRAPH, with the graph file on one line.

#include <iostream>
#include <string>

#include "compiler/autodiff/entries.h"
#include "compiler/ir/printer.h"
#include "compiler/passes/pipeline.h"
#include "compiler/passes/remove_dead_nodes.h"
#include "nlohmann/json.hpp"

int main() try {
  using Json = nlohmann::ordered_json;
  std::string line;
  std::getline(std::cin, line);
  ingot::graph::Graph graph = ingot::graph::ReadGraph(line);
  ingot::passes::RunFirstPasses(graph.module);
  ingot::autodiff::DifferentiateEntries(graph);
  ingot::passes::RemoveDeadNodes(graph.module);
  Json entries;
  for (const ingot::graph::Entry& entry : graph.entries) {
    for (const ingot::graph::Variant& variant : entry.variants) {
      entries[entry.name].push_back(
          {{"function", variant.function},
           {"structure", Json::parse(variant.structure)}});
    }
  }
  std::cout << Json{{"ir", ingot::ir::ToString(graph.module)},
                    {"entries", entries}}
            << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
