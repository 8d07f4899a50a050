#include "compiler/passes/gather_checks.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "compiler/ir/type_rules.h"

namespace ingot::passes {
namespace {

using ir::Node;
using ir::Op;

// Whether it stays inside its tensors even if an earlier check has failed.
bool IsSafeUnchecked(const ir::Module& module, const ir::Function& function,
                     const Node& node) {
  if (!ir::HasExactTypes(module, function, node)) return false;
  if (!node.Has(ir::kNeedsBounds)) return true;
  const ir::Shape& source = function.types[node.operands[0]].shape;
  // Kernels clamp their indices.
  if (node.op == Op::kGather || node.op == Op::kScatter) {
    return ir::RangeOf(source[node.Literal(0)]).low > 0;
  }
  const ir::Shape& part =
      function.types[node.op == Op::kUpdate ? node.operands[1] : node.result()]
          .shape;
  const ir::Size last =
      node.sizes[1] + (part[node.Literal(0)] - 1) * node.sizes[2];
  const auto is_inside = [&](const ir::Size& position) {
    return ir::ProvablyAtMost(0, position) &&
           ir::ProvablyAtMost(position + 1, source[node.Literal(0)]);
  };
  return node.op != Op::kWindow && is_inside(node.sizes[1]) && is_inside(last);
}

class Gatherer {
 public:
  Gatherer(const ir::Module& module, const ir::Function& function,
           std::vector<Node>& nodes)
      : module_(module), function_(function), nodes_(nodes) {}

  void Run() {
    for (size_t i = 0; i < nodes_.size(); ++i) {
      const Node& node = nodes_[i];
      if (node.op == Op::kCheck) {
        if (!TryAdding(i)) {
          Flush();
          checks_.push_back(i);
        }
      } else if (node.Has(ir::kPure)) {
        waiting_[node.result()] = i;
      } else {
        Flush();
        order_.push_back(i);
      }
    }
    Flush();
    std::vector<Node> ordered;
    ordered.reserve(order_.size());
    for (const size_t i : order_) ordered.push_back(std::move(nodes_[i]));
    nodes_ = std::move(ordered);
  }

 private:
  bool TryAdding(size_t check) {
    std::set<size_t> needed;
    for (std::vector<ir::Value> pending = nodes_[check].operands;
         !pending.empty();) {
      const auto found = waiting_.find(pending.back());
      pending.pop_back();
      if (found == waiting_.end() || !needed.insert(found->second).second)
        continue;
      const Node& node = nodes_[found->second];
      const bool was_checked = !checks_.empty() && found->second > checks_[0];
      if (was_checked && !IsSafeUnchecked(module_, function_, node))
        return false;
      pending.insert(pending.end(), node.operands.begin(), node.operands.end());
    }
    for (const size_t i : needed) waiting_.erase(nodes_[i].result());
    needed_.merge(needed);
    checks_.push_back(check);
    return true;
  }

  void Flush() {
    order_.insert(order_.end(), needed_.begin(), needed_.end());
    order_.insert(order_.end(), checks_.begin(), checks_.end());
    const auto first = std::ssize(order_);
    for (const auto& [value, i] : waiting_) order_.push_back(i);
    std::sort(order_.begin() + first, order_.end());
    needed_.clear();
    checks_.clear();
    waiting_ = {};
  }

  const ir::Module& module_;
  const ir::Function& function_;
  std::vector<Node>& nodes_;
  // All are positions among the nodes.
  std::vector<size_t> order_;
  std::set<size_t> needed_;
  std::vector<size_t> checks_;
  std::unordered_map<ir::Value, size_t> waiting_;
};

}  // namespace

void GatherChecks(ir::Module& module) {
  for (ir::Function& function : module.functions) {
    ir::ForEachRegion(function.body, [&](ir::Region& region) {
      Gatherer(module, function, region.nodes).Run();
    });
  }
}

}  // namespace ingot::passes
