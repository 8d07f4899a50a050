#include "compiler/inspect/outline.h"

#include <algorithm>
#include <memory>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "compiler/ir/late_symbols.h"
#include "compiler/ir/printer.h"
#include "compiler/passes/inline_calls.h"

namespace ingot::inspect {
namespace {

using ir::Node;
using ir::Op;
using ir::Region;
using ir::Value;

// Makes a function of nodes that were part of another.
class Extractor {
 public:
  explicit Extractor(const ir::Function& source) : source_(source) {}

  ir::Function Extract(Region body) && {
    Renumber(body);
    function_.body = std::move(body);
    function_.is_entry = false;
    function_.next_symbol = source_.next_symbol;
    for (const auto& [id, variable] : variables_) {
      if (!indices_.contains(id)) function_.symbols.push_back(variable);
    }
    return std::move(function_);
  }

 private:
  void NoteVariables(const std::vector<ir::Size>& sizes) {
    for (const ir::Size& size : sizes) {
      ir::Contains(size, [&](const ir::Atom& atom) {
        if (atom.is_variable() && !variables_.contains(atom.id)) {
          variables_[atom.id] = ir::Size(std::make_shared<ir::Atom>(atom));
        }
        return false;
      });
    }
  }

  void Define(std::vector<Value>& values) {
    for (Value& value : values) {
      NoteVariables(source_.types[value].shape);
      const Value copy = function_.NewValue(source_.types[value]);
      copies_[value] = copy;
      value = copy;
    }
  }

  void Renumber(Region& region) {
    if (region.index) indices_.insert(region.index->AsAtom()->id);
    Define(region.parameters);
    for (Node& node : region.nodes) {
      NoteVariables(node.sizes);
      for (Value& value : node.operands) value = copies_.at(value);
      for (Region& inner : node.regions) Renumber(inner);
      Define(node.results);
    }
    for (Value& value : region.results) value = copies_.at(value);
  }

  const ir::Function& source_;
  ir::Function function_;
  std::unordered_map<Value, Value> copies_;
  std::map<int, ir::Size> variables_;
  std::set<int> indices_;
};

using FunctionNumbers = std::map<std::pair<std::string, std::string>, int>;

class Outliner {
 public:
  Outliner(const Model& model, const ir::Function& flat, Outline& outline,
           FunctionNumbers& numbers)
      : model_(model),
        flat_(flat),
        outline_(outline),
        numbers_(numbers),
        uses_(flat.types.size()) {
    for (const Node& node : flat.body.nodes) {
      ir::ForEachUse(node, [&](Value value) { ++uses_[value]; });
      if (node.op == Op::kWeight) weights_.insert(node.result());
    }
    for (const Value value : flat.body.results) ++uses_[value];
  }

  // The nodes, with a `call` for each run that a callee of `scope` made.
  std::vector<Node> Group(std::span<const Node> nodes, int scope) {
    std::vector<Node> grouped;
    while (!nodes.empty()) {
      const int callee = CalleeFor(nodes.front(), scope);
      const auto end = std::ranges::find_if(nodes, [&](const Node& node) {
        return CalleeFor(node, scope) != callee;
      });
      const std::span<const Node> run(nodes.begin(), end);
      nodes = nodes.subspan(run.size());
      if (callee != scope && TryCall(run, callee, grouped)) continue;
      for (Node node : run) {
        for (Region& inner : node.regions) {
          inner.nodes = Group(inner.nodes, scope);
        }
        grouped.push_back(std::move(node));
      }
    }
    return grouped;
  }

 private:
  // The call by `scope` during which the node was made, or else `scope`.
  int CalleeFor(const Node& node, int scope) const {
    // Only an entry's function can learn a size from data.
    if (ir::BindsAtAnyDepth(node)) return scope;
    for (int call = model_.call_of[node.origin]; call != kRoot;
         call = model_.calls[call].caller) {
      if (model_.calls[call].caller == scope) return call;
    }
    return scope;
  }

  // Fills in the values that the run needs, and those that others need of it.
  Region Boundary(std::span<const Node> run) const {
    Region region{.nodes = {run.begin(), run.end()}};
    std::unordered_set<Value> known;
    ir::ForEachRegion(region, [&](const Region& inner) {
      known.insert(inner.parameters.begin(), inner.parameters.end());
      for (const Node& node : inner.nodes) {
        known.insert(node.results.begin(), node.results.end());
      }
    });
    std::unordered_map<Value, int> inner_uses;
    for (const Node& node : run) {
      ir::ForEachUse(node, [&](Value value) {
        ++inner_uses[value];
        if (known.insert(value).second) region.parameters.push_back(value);
      });
    }
    std::ranges::stable_partition(region.parameters, [&](Value value) {
      return !weights_.contains(value);
    });
    for (const Node& node : run) {
      for (const Value value : node.results) {
        if (uses_[value] > inner_uses[value]) region.results.push_back(value);
      }
    }
    return region;
  }

  bool TryCall(std::span<const Node> run, int callee,
               std::vector<Node>& nodes) {
    Region body = Boundary(run);
    if (body.results.empty()) return false;
    const auto [module, caller] = model_.calls[callee];
    Node call{.op = Op::kCall,
              .operands = body.parameters,
              .text = model_.NameWithin(module, model_.calls[caller].module),
              .results = body.results,
              .origin = run.front().origin};
    body.nodes = Group(run, callee);
    ir::Function function = Extractor(flat_).Extract(std::move(body));
    call.sizes = function.symbols;
    call.sizes.insert(call.sizes.begin(), Intern(std::move(function), module));
    nodes.push_back(std::move(call));
    return true;
  }

  int Intern(ir::Function function, int module) {
    const auto [known, is_new] = numbers_.try_emplace(
        {model_.modules[module].class_name,
         ir::ToString(ir::Module{.functions = {function}})},
        static_cast<int>(outline_.users.size()));
    if (is_new) {
      outline_.module.functions.push_back(std::move(function));
      outline_.users.emplace_back();
    }
    outline_.users[known->second].insert(module);
    return known->second;
  }

  const Model& model_;
  const ir::Function& flat_;
  Outline& outline_;
  FunctionNumbers& numbers_;
  std::vector<int> uses_;
  std::unordered_set<Value> weights_;
};

}  // namespace

Outline MakeOutline(const Model& model, Form form) {
  ir::Module flat = model.graph.module;
  passes::InlineCalls(flat);
  Outline outline{.module = {.weights = flat.weights, .states = flat.states}};
  FunctionNumbers numbers;
  for (int i = 0; i < std::ssize(flat.functions); ++i) {
    ir::Function& function = flat.functions[i];
    if (!function.is_entry) continue;
    if (form == Form::kByModule) {
      function.body.nodes = Outliner(model, function, outline, numbers)
                                .Group(function.body.nodes, kRoot);
    }
    outline.entry_functions[i] = static_cast<int>(outline.users.size());
    outline.module.functions.push_back(std::move(function));
    outline.users.push_back({kRoot});
  }
  return outline;
}

}  // namespace ingot::inspect
