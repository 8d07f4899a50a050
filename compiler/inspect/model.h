// A captured graph, with the module and the source line behind each node.

#ifndef COMPILER_INSPECT_MODEL_H_
#define COMPILER_INSPECT_MODEL_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/graph/graph.h"

namespace ingot::inspect {

// The first module, and the first call.
inline constexpr int kRoot = 0;

// One of eager's `named_modules()`. It comes after its parent.
struct Module {
  std::string name;  // Qualified. The root's is empty.
  std::string class_name;
  int parent = kRoot;
  std::vector<int> children;
};

struct ModuleCall {
  int module = kRoot;
  int caller = kRoot;
};

struct Model {
  graph::Graph graph;  // Its nodes have origins.
  std::vector<Module> modules;
  std::vector<ModuleCall> calls;
  std::vector<std::string> places;  // "model.py:12". The first is empty.
  // By origin.
  std::vector<int> call_of;
  std::vector<int> place_of;

  int ModuleOf(int32_t origin) const { return calls[call_of[origin]].module; }
  const std::string& PlaceOf(int32_t origin) const {
    return places[place_of[origin]];
  }
  // The innermost module that is, or holds, both.
  int CommonModule(int a, int b) const;
  // The module that holds a weight or a state of this name.
  int OwnerOf(std::string_view tensor_name) const;
  // Without the name of `outer`, if the module is inside it.
  std::string NameWithin(int module, int outer) const;
  // The qualified name, or the root's class.
  const std::string& Title(int module) const;
};

// If `source_map` is empty, so is every place. Throws UserError.
Model ReadModel(std::string_view graph_file, std::string_view source_map);

}  // namespace ingot::inspect

#endif  // COMPILER_INSPECT_MODEL_H_
