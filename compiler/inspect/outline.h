// The graph in the two shapes that people read: flat, and by module.

#ifndef COMPILER_INSPECT_OUTLINE_H_
#define COMPILER_INSPECT_OUTLINE_H_

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "compiler/inspect/model.h"
#include "compiler/ir/ir.h"

namespace ingot::inspect {

enum class Form : uint8_t { kFlat, kByModule };

struct Outline {
  // Each function precedes its callers. The text of a `call` is the name of
  // its module within the caller's.
  ir::Module module;
  // By function: all the modules that run it. An entry's is the root.
  std::vector<std::set<int>> users;
  // By a variant's `function`.
  std::map<int, int> entry_functions;
};

// By module, calls of one class that compute alike share a function.
Outline MakeOutline(const Model& model, Form form);

}  // namespace ingot::inspect

#endif  // COMPILER_INSPECT_OUTLINE_H_
