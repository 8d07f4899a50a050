#include "compiler/schedule/siblings.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

namespace ingot::schedule {
namespace {

using ir::Node;
using ir::Op;
using ir::Value;

// These bound a kernel's size, and how much earlier a result takes its memory.
constexpr size_t kMostSiblings = 4;
constexpr int kFarthest = 256;

class Grouper {
 public:
  Grouper(const ir::Function& function, const ir::Region& region,
          Schedule& schedule)
      : function_(function), region_(region), schedule_(schedule) {}

  void Run() {
    for (int position = 0; const Node& node : region_.nodes) {
      for (const Value value : node.results) positions_[value] = position;
      ir::ForEachUse(node, [&](Value value) { ++uses_[value]; });
      ++position;
    }
    for (const Value result : region_.results) ++uses_[result];
    std::vector<Value> firsts;
    std::unordered_map<Value, Value> first_of_left;
    for (const Node& node : region_.nodes) {
      // What follows may rest on its check, or on a size that it binds.
      if (!node.Has(ir::kPure)) first_of_left.clear();
      if (node.results.empty() || !CanHaveSiblings(node.result())) continue;
      const Value value = node.result();
      const auto [first, is_new] =
          first_of_left.try_emplace(LeftOf(value), value);
      if (is_new || !TryJoining(first->second, value))
        firsts.push_back(first->second = value);
    }
    for (const Value first : firsts) TryDeferringLeft(first);
  }

 private:
  Value LeftOf(Value value) const {
    return schedule_.product[value]->operands[0];
  }

  bool CanHaveSiblings(Value value) const {
    const Node* product = schedule_.product[value];
    return product != nullptr && product->op == Op::kMatmul &&
           function_.types[product->operands[1]].rank() == 2 &&
           function_.types[value].Elements() != 0;
  }

  bool IsReadyAt(Value value, int position) const {
    const Node* node = schedule_.definition[value];
    if (node == nullptr || schedule_.region[value] != &region_) return true;
    if (node->op == Op::kWeight || node->op == Op::kScales ||
        node->op == Op::kDerived)
      return true;
    return positions_.at(value) < position;
  }

  bool TryJoining(Value first, Value value) {
    std::vector<Value>& group = schedule_.runs_here[first];
    const int position = positions_.at(first);
    if (group.size() == kMostSiblings ||
        positions_.at(value) - position > kFarthest)
      return false;
    const auto columns = [&](Value each) {
      return function_.types[each].shape.back();
    };
    bool reads_sibling = false;
    // With each value, whether it is read at the result's own index.
    std::vector<std::pair<Value, bool>> pending;
    std::set<std::pair<Value, bool>> seen;
    const auto visit = [&](Value reader, bool is_aligned) {
      const Node& node = *schedule_.definition[reader];
      is_aligned &=
          node.kind() == ir::OpKind::kElementwise || node.op == Op::kReshape;
      for (const Value operand : node.operands) {
        if (seen.emplace(operand, is_aligned).second)
          pending.emplace_back(operand, is_aligned);
      }
      return node.op != Op::kState;
    };
    visit(value, true);
    while (!pending.empty()) {
      const auto [read, is_aligned] = pending.back();
      pending.pop_back();
      if (std::ranges::count(group, read) > 0) {
        if (!is_aligned) return false;
        reads_sibling = true;
      } else if (IsReadyAt(read, position)) {
        continue;
      } else if (schedule_.stored[read] || !visit(read, is_aligned)) {
        return false;
      }
    }
    // A block of a chain takes the same columns of each.
    const bool is_chain =
        reads_sibling || std::ranges::any_of(group, [&](Value each) {
          return schedule_.reads_sibling[each];
        });
    if (is_chain && std::ranges::any_of(group, [&](Value each) {
          return columns(each) != columns(value);
        }))
      return false;
    schedule_.reads_sibling[value] = reads_sibling;
    schedule_.runs_here[value].clear();
    group.push_back(value);
    return true;
  }

  void TryDeferringLeft(Value first) {
    const Value left = LeftOf(first);
    const Node* node = schedule_.definition[left];
    if (node == nullptr || schedule_.region[left] != &region_ ||
        !node->Has(ir::kFusible) || node->kind() != ir::OpKind::kElementwise ||
        schedule_.product[left] != nullptr ||
        uses_.at(left) != schedule_.runs_here[first].size() ||
        uses_.at(left) == 1) {
      return;
    }
    // What it reads must not be overwritten meanwhile.
    const auto nodes = region_.nodes.begin();
    if (std::none_of(nodes + positions_.at(left), nodes + positions_.at(first),
                     [](const Node& between) {
                       return between.Has(ir::kOverwrites) ||
                              !between.regions.empty();
                     })) {
      schedule_.stored[left] = false;
    }
  }

  const ir::Function& function_;
  const ir::Region& region_;
  Schedule& schedule_;
  std::unordered_map<Value, int> positions_;
  std::unordered_map<Value, size_t> uses_;
};

}  // namespace

void GroupSiblings(const ir::Function& function, const ir::Region& region,
                   Schedule& schedule) {
  Grouper(function, region, schedule).Run();
}

}  // namespace ingot::schedule
