#include "compiler/passes/remove_dead_nodes.h"

#include <algorithm>
#include <ranges>

#include "compiler/ir/late_symbols.h"

namespace ingot::passes {
namespace {

using ir::Node;
using ir::Op;
using ir::Region;
using ir::Value;

class Sweeper {
 public:
  explicit Sweeper(const ir::Function& function)
      : function_(function), live_(function.types.size()) {}

  void Run(Region& region) {
    Keep(region.results);
    Mark(region);
    Sweep(region);
  }

 private:
  void Keep(const std::vector<Value>& values) {
    for (const Value value : values) live_[value] = true;
  }

  bool IsNeeded(const Node& node) const {
    const auto is_live = [this](Value value) { return live_[value]; };
    return std::ranges::any_of(node.results, is_live) || ir::HasEffects(node);
  }

  void Mark(const Region& region) {
    for (const Node& node : region.nodes | std::views::reverse) {
      if (!IsNeeded(node)) continue;
      for (const ir::Size& symbol : node.binds) {
        if (const auto binding = ir::FindBinding(function_, node, symbol))
          live_[node.results[binding->result]] = true;
      }
      if (node.op == Op::kLoop) {
        MarkLoop(node);
        continue;
      }
      Keep(node.operands);
      for (const Region& inner : node.regions) {
        for (size_t i = 0; i < inner.results.size(); ++i) {
          if (node.op != Op::kIf || live_[node.results[i]]) {
            live_[inner.results[i]] = true;
          }
        }
        Mark(inner);
      }
    }
  }

  // A loop's result stands for its carried value too.
  void MarkLoop(const Node& loop) {
    const Region& body = loop.regions[0];
    for (bool grew = true; grew;) {
      for (size_t i = 0; i < loop.results.size(); ++i) {
        if (live_[loop.results[i]]) Keep({loop.operands[i], body.results[i]});
      }
      Mark(body);
      grew = false;
      for (size_t i = 0; i < loop.results.size(); ++i) {
        if (live_[body.parameters[i]] && !live_[loop.results[i]]) {
          live_[loop.results[i]] = grew = true;
        }
      }
    }
  }

  void Sweep(Region& region) const {
    std::erase_if(region.nodes,
                  [this](const Node& node) { return !IsNeeded(node); });
    for (Node& node : region.nodes) {
      if (node.op == Op::kLoop || node.op == Op::kIf) DropDeadResults(node);
      for (Region& inner : node.regions) Sweep(inner);
    }
  }

  void DropDeadResults(Node& node) const {
    for (auto i = std::ssize(node.results); i-- > 0;) {
      if (live_[node.results[i]]) continue;
      const auto drop = [i](auto& values) { values.erase(values.begin() + i); };
      drop(node.results);
      for (Region& inner : node.regions) drop(inner.results);
      if (node.op != Op::kLoop) continue;
      drop(node.operands);
      drop(node.regions[0].parameters);
    }
  }

  const ir::Function& function_;
  std::vector<bool> live_;
};

}  // namespace

void RemoveDeadNodesIn(const ir::Function& function, Region& region) {
  Sweeper(function).Run(region);
}

void RemoveDeadNodes(ir::Module& module) {
  for (ir::Function& function : module.functions) {
    RemoveDeadNodesIn(function, function.body);
  }
}

}  // namespace ingot::passes
