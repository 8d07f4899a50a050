#include "compiler/autodiff/saving.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "compiler/autodiff/min_cut.h"
#include "compiler/passes/remove_dead_nodes.h"

namespace ingot::autodiff {
namespace {

using ir::Node;
using ir::Op;
using ir::OpKind;
using ir::Region;
using ir::Value;

// Sizes are not known yet, so tensors are compared at a middling one.
int64_t TypicalBytes(const ir::Type& type) {
  constexpr int64_t kTypicalSize = 64;
  constexpr int64_t kMostBytes = int64_t{1} << 40;
  const auto typical = [](const ir::Atom& atom) -> std::optional<ir::Size> {
    if (!atom.is_variable()) return std::nullopt;
    return std::min(std::max(int64_t{kTypicalSize}, atom.range.low),
                    atom.range.high);
  };
  auto bytes = static_cast<double>(DTypeBytes(type.dtype));
  for (const ir::Size& size : type.shape) {
    bytes *= static_cast<double>(
        std::max<int64_t>(ir::Rewrite(size, typical).constant(), 1));
  }
  return static_cast<int64_t>(std::min<double>(bytes, kMostBytes));
}

class Chooser {
 public:
  Chooser(const ir::Function& function, const Region& forward,
          const std::vector<Value>& given)
      : function_(function), forward_(forward) {
    for (const Value value : forward.parameters) {
      if (std::ranges::count(given, value) == 0) Enlist(value, nullptr);
    }
    for (const Node& node : forward.nodes) {
      for (const Value value : node.results) Enlist(value, &node);
    }
  }

  std::vector<Value> Choose(const Region& backward) {
    const int sink = 2 * static_cast<int>(candidates_.size());
    Network network(sink + 1);
    std::vector<int> sources;
    for (int i = 0; i < std::ssize(candidates_); ++i) {
      const Node* node = candidates_[i].node;
      network.Connect(Entry(i), Exit(i), Cost(candidates_[i]));
      if (node == nullptr || !CanRepeat(*node)) {
        sources.push_back(Entry(i));
        continue;
      }
      ForEachCandidate(
          *node, [&](int used) { network.Connect(Exit(used), Entry(i)); });
    }
    ForEachNeed(backward, [&](int used, size_t /*position*/) {
      network.Connect(Exit(used), sink);
    });
    const std::vector<bool> is_late = network.Cut(sources, sink);
    std::vector<Value> saved;
    for (int i = 0; i < std::ssize(candidates_); ++i) {
      candidates_[i].is_saved = is_late[Exit(i)] && !is_late[Entry(i)];
      if (candidates_[i].is_saved) saved.push_back(candidates_[i].value);
    }
    return saved;
  }

  // Each node goes as late as it can, so that its result is short-lived.
  void InsertRepeats(Region& backward) {
    ForEachNeed(backward,
                [&](int used, size_t position) { Need(used, position); });
    std::vector<std::vector<const Node*>> before(backward.nodes.size() + 1);
    for (const Node& node : forward_.nodes | std::views::reverse) {
      size_t position = kNever;
      for (const Value value : node.results) {
        position = std::min(position, candidates_[numbers_[value]].needed_at);
      }
      if (position == kNever) continue;
      before[position].push_back(&node);
      ForEachCandidate(node, [&](int used) { Need(used, position); });
    }
    std::vector<Node> nodes;
    for (size_t i = 0; i < before.size(); ++i) {
      for (const Node* node : before[i] | std::views::reverse) {
        nodes.push_back(*node);
      }
      if (i + 1 < before.size()) nodes.push_back(std::move(backward.nodes[i]));
    }
    backward.nodes = std::move(nodes);
  }

 private:
  static constexpr size_t kNever = SIZE_MAX;

  struct Candidate {
    Value value;
    const Node* node;
    bool is_saved = false;
    size_t needed_at = kNever;
  };

  // Saving a value cuts the edge between its two vertices.
  static int Entry(int candidate) { return 2 * candidate; }
  static int Exit(int candidate) { return 2 * candidate + 1; }

  void Enlist(Value value, const Node* node) {
    numbers_[value] = static_cast<int>(candidates_.size());
    candidates_.push_back({value, node});
  }

  void Need(int number, size_t position) {
    Candidate& candidate = candidates_[number];
    if (candidate.is_saved) return;
    candidate.needed_at = std::min(candidate.needed_at, position);
  }

  bool Varies(Value value) const {
    return forward_.index &&
           DependsOn(function_.types[value].shape, *forward_.index);
  }

  bool CanRepeat(const Node& node) const {
    return node.Has(ir::kCheapToRecompute) ||
           std::ranges::any_of(node.results,
                               [this](Value value) { return Varies(value); });
  }

  int64_t Cost(const Candidate& candidate) const {
    if (Varies(candidate.value)) return Network::kUnlimited;
    // A view would have to be copied, where its source is often stored anyway.
    const bool is_view = candidate.node != nullptr &&
                         candidate.node->kind() == OpKind::kMovement;
    return TypicalBytes(function_.types[candidate.value]) * (is_view ? 5 : 4);
  }

  template <typename Visit>
  void ForEachCandidate(const Node& node, Visit visit) const {
    ir::ForEachUse(node, [&](Value value) {
      if (numbers_.contains(value)) visit(numbers_.at(value));
    });
  }

  template <typename Visit>
  void ForEachNeed(const Region& backward, Visit visit) const {
    for (size_t i = 0; i < backward.nodes.size(); ++i) {
      ForEachCandidate(backward.nodes[i], [&](int used) { visit(used, i); });
    }
    ForEachCandidate({.operands = backward.results},
                     [&](int used) { visit(used, backward.nodes.size()); });
  }

  const ir::Function& function_;
  const Region& forward_;
  std::vector<Candidate> candidates_;
  std::unordered_map<Value, int> numbers_;
};

}  // namespace

bool DependsOn(const ir::Shape& shape, const ir::Size& index) {
  return std::ranges::any_of(shape, [&](const ir::Size& size) {
    return ir::ContainsVariable(size, index.AsAtom()->id);
  });
}

std::vector<Value> ChooseSaved(const ir::Function& function,
                               const Region& forward,
                               const std::vector<Value>& given,
                               Region& backward) {
  passes::RemoveDeadNodesIn(function, backward);
  Chooser chooser(function, forward, given);
  std::vector<Value> saved = chooser.Choose(backward);
  chooser.InsertRepeats(backward);
  return saved;
}

}  // namespace ingot::autodiff
