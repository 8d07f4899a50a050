// Finds the node that gives a value.

#ifndef COMPILER_PASSES_DEFINITIONS_H_
#define COMPILER_PASSES_DEFINITIONS_H_

#include <unordered_map>

#include "compiler/ir/ir.h"

namespace ingot::passes {

// Keeps copies, so it stays right while a pass adds and moves nodes.
class Definitions {
 public:
  // The node must have one result.
  void Add(const ir::Node& node) { nodes_.emplace(node.result(), node); }

  // Null unless such a node was added.
  const ir::Node* Find(ir::Value value) const {
    const auto found = nodes_.find(value);
    return found != nodes_.end() ? &found->second : nullptr;
  }
  const ir::Node* Find(ir::Value value, ir::Op op) const {
    const ir::Node* node = Find(value);
    return node != nullptr && node->op == op ? node : nullptr;
  }

 private:
  std::unordered_map<ir::Value, ir::Node> nodes_;
};

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_DEFINITIONS_H_
