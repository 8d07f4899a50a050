#include "compiler/autodiff/refusals.h"

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "compiler/autodiff/activity.h"
#include "compiler/base/text.h"
#include "compiler/ir/array.h"
#include "compiler/ir/late_symbols.h"
#include "compiler/passes/inline_calls.h"

namespace ingot::autodiff {
namespace {

using ir::Op;
using ir::Value;

// Where gradients go in one variant of an entry.
class Flow {
 public:
  Flow(const graph::Graph& graph, const graph::Entry& entry,
       const graph::Variant& variant)
      : graph_(graph),
        entry_(entry),
        variant_(variant),
        function_(graph.module.functions[variant.function]) {
    const ir::Region& body = function_.body;
    const std::vector<int32_t>& written = variant.written_inputs;
    std::vector<Value> sources;
    for (int i = 0; i < std::ssize(body.parameters); ++i) {
      if (std::ranges::count(written, i) == 0) {
        sources.push_back(body.parameters[i]);
      }
    }
    for (const ir::Node& node : body.nodes) {
      if (node.op == Op::kWeight &&
          graph.module.weights[node.Literal(0)].trainable) {
        sources.push_back(node.result());
      }
    }
    const auto last_output = body.results.end() - std::ssize(written);
    written_.assign(last_output, body.results.end());
    const Dependencies dependencies(function_);
    varied_ = dependencies.Below(Floats(std::move(sources)));
    useful_ = dependencies.Above(Floats({body.results.begin(), last_output}));
  }

  void AddUsefulStates(std::set<int>& states) const {
    for (const ir::Node& node : function_.body.nodes) {
      if (node.op == Op::kState && useful_[node.result()]) {
        states.insert(node.Literal(0));
      }
    }
  }

  std::optional<Refusal> Check(const std::set<int>& useful_states) const {
    if (auto refusal = CheckNodes(function_.body)) return refusal;
    for (size_t i = 0; i < written_.size(); ++i) {
      if (!varied_[written_[i]]) continue;
      return Refuse(
          Cat("this line writes a value that has a gradient into the argument ",
              variant_.inputs[variant_.written_inputs[i]].name),
          "return the value, or write a detach() of it", OriginOf(written_[i]));
    }
    for (const ir::Node& node : function_.body.nodes) {
      if (node.op == Op::kSetState && useful_states.contains(node.Literal(0)) &&
          varied_[node.operands[0]]) {
        return Refuse(
            Cat(graph_.states[node.Literal(0)].names.at(0),
                " would carry a gradient from one call to the next"),
            "store a detach() of the value, or pass it as an argument",
            OriginOf(node.operands[0]));
      }
    }
    return std::nullopt;
  }

 private:
  std::vector<Value> Floats(std::vector<Value> values) const {
    std::erase_if(
        values, [&](Value value) { return !IsFloat(function_.types[value]); });
    return values;
  }

  int32_t OriginOf(Value value) const {
    for (const ir::Node& node : function_.body.nodes) {
      if (std::ranges::count(node.results, value) > 0) return node.origin;
    }
    return 0;
  }

  Refusal Refuse(std::string reason, std::string remedy, int32_t origin) const {
    return {std::move(reason), std::move(remedy), entry_.name, origin};
  }

  std::optional<Refusal> CheckNodes(const ir::Region& region) const {
    for (const ir::Node& node : region.nodes) {
      if (auto refusal = CheckNode(node)) return refusal;
      for (const ir::Region& inner : node.regions) {
        if (auto refusal = CheckNodes(inner)) return refusal;
      }
    }
    return std::nullopt;
  }

  std::optional<Refusal> CheckNode(const ir::Node& node) const {
    const auto is_useful = [&](Value value) -> bool { return useful_[value]; };
    const auto is_active = [&](Value value) {
      return useful_[value] && varied_[value];
    };
    if (node.op == Op::kWithGradient && !node.text.empty() &&
        std::ranges::any_of(node.results, is_useful)) {
      return Refuse(node.text, "write detach().clone() to make it a copy",
                    node.origin);
    }
    const bool has_gradient = std::ranges::any_of(node.results, is_active);
    if (has_gradient && node.op == Op::kWhile) {
      return Refuse("a loop whose length depends on data has no backward pass",
                    "write it as a for loop with torch.where", node.origin);
    }
    // Even with no gradient: a backward pass takes its sizes from the inputs.
    if (!node.binds.empty()) {
      return Refuse(Cat(ir::kLateSize, " has no backward pass"),
                    "keep the size fixed, with a mask or torch.where, or find "
                    "it before the entry is called",
                    node.origin);
    }
    if (has_gradient && node.op == Op::kExternal) {
      return Refuse("an operator that LibTorch runs has no backward pass",
                    "write it with other operators, or detach it", node.origin);
    }
    return std::nullopt;
  }

  const graph::Graph& graph_;
  const graph::Entry& entry_;
  const graph::Variant& variant_;
  const ir::Function& function_;
  std::vector<Value> written_;  // The written inputs' final values.
  std::vector<bool> varied_;    // It depends on a source.
  std::vector<bool> useful_;    // An output depends on it.
};

}  // namespace

std::optional<Refusal> FindRefusal(graph::Graph graph) {
  passes::InlineCalls(graph.module);
  std::vector<Flow> flows;
  std::set<int> useful_states;
  for (const graph::Entry& entry : graph.entries) {
    if (!entry.differentiate) continue;
    for (const graph::Variant& variant : entry.variants) {
      flows.emplace_back(graph, entry, variant).AddUsefulStates(useful_states);
    }
  }
  for (const Flow& flow : flows) {
    if (auto refusal = flow.Check(useful_states)) return refusal;
  }
  return std::nullopt;
}

}  // namespace ingot::autodiff
