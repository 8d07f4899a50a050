#include "compiler/ir/verifier.h"

#include <algorithm>
#include <set>

#include "compiler/base/text.h"
#include "compiler/ir/late_symbols.h"
#include "compiler/ir/printer.h"
#include "compiler/ir/substitution.h"
#include "compiler/ir/type_rules.h"

namespace ingot::ir {
namespace {

class FunctionVerifier {
 public:
  FunctionVerifier(const Module& module, size_t number)
      : module_(module),
        number_(number),
        function_(module.functions[number]),
        state_(function_.types.size(), State::kUndefined),
        unbound_(function_.late_symbols.begin(), function_.late_symbols.end()) {
  }

  std::optional<std::string> Run() {
    try {
      Enter(function_.symbols);
      CheckRegion(function_.body, 0);
      return std::nullopt;
    } catch (const Violation& violation) {
      return Cat("function ", number_, DescribeCurrent(), ": ",
                 violation.what());
    }
  }

 private:
  enum class State : uint8_t { kUndefined, kVisible, kOutOfScope };

  std::string DescribeCurrent() const {
    if (current_ == nullptr) return "";
    std::vector<std::string> operands;
    for (const Type& type : TypesOf(current_->operands)) {
      operands.push_back(ToString(type));
    }
    std::string text =
        Cat(", ", Info(current_->op).name, "(", Join(operands), ")");
    for (const Type& type : TypesOf(current_->results)) {
      text += " : " + ToString(type);
    }
    return text;
  }

  std::vector<Type> TypesOf(const std::vector<Value>& values) const {
    std::vector<Type> types;
    types.reserve(values.size());
    for (const Value value : values) types.push_back(function_.types[value]);
    return types;
  }

  void RequireTypes(const std::vector<Value>& values,
                    const std::vector<Type>& types) const {
    Require(values.size() == types.size(), "the number of values is wrong");
    for (size_t i = 0; i < types.size(); ++i) {
      RequireMatch(function_.types[values[i]], types[i]);
    }
  }

  void Enter(const std::vector<Size>& variables) {
    for (const Size& variable : variables)
      variables_.insert(variable.AsAtom()->id);
  }

  void Leave(const std::vector<Size>& variables) {
    for (const Size& variable : variables)
      variables_.erase(variable.AsAtom()->id);
  }

  void CheckScope(const std::vector<Size>& sizes) const {
    for (const Size& size : sizes) {
      Require(!Contains(size,
                        [&](const Atom& atom) {
                          return atom.is_variable() &&
                                 !variables_.contains(atom.id);
                        }),
              "a symbol is out of scope");
    }
  }

  void Define(const std::vector<Value>& values) {
    for (const Value value : values) {
      Require(state_[value] == State::kUndefined, "a value is defined twice");
      const Shape& shape = function_.types[value].shape;
      CheckScope(shape);
      for (const Size& size : shape) {
        Require(!size.is_constant() || size.constant() >= 0,
                "a size is negative");
      }
      state_[value] = State::kVisible;
    }
  }

  void Use(const std::vector<Value>& values) const {
    for (const Value value : values) {
      Require(state_[value] == State::kVisible, "a value is out of scope");
    }
  }

  void CheckRegion(const Region& region, int depth) {
    Require(depth <= kMaxNesting, "regions nest too deeply");
    if (region.index) Enter({*region.index});
    Define(region.parameters);
    for (const Node& node : region.nodes) CheckNode(node, depth);
    Use(region.results);
    for (const Value value : region.parameters) {
      state_[value] = State::kOutOfScope;
    }
    for (const Node& node : region.nodes) {
      for (const Value value : node.results) state_[value] = State::kOutOfScope;
      Leave(node.binds);
    }
    if (region.index) Leave({*region.index});
  }

  void CheckNode(const Node& node, int depth) {
    current_ = &node;
    CheckScope(node.sizes);
    CheckBinds(node);
    if (node.op != Op::kIf) Enter(node.binds);
    for (const Region& region : node.regions) CheckRegion(region, depth + 1);
    Enter(node.binds);
    current_ = &node;
    const OpInfo& info = Info(node.op);
    Require(info.operands == kAnyCount ||
                std::ssize(node.operands) == info.operands,
            "the number of operands is wrong");
    Require(info.sizes == kAnyCount || std::ssize(node.sizes) == info.sizes,
            "the number of sizes is wrong");
    Use(node.operands);
    if (!node.operands.empty()) {
      const DType dtype = function_.types[node.operands[0]].dtype;
      Require((TypeSetOf(dtype) & info.accepts) != 0,
              "the element type is not accepted");
    }
    if (node.op == Op::kWithGradient) {
      CheckGradientRule(node);
    } else if (info.kind == OpKind::kControl && node.op != Op::kCall) {
      CheckControl(node);
    } else {
      Require(node.regions.empty(), "expected no regions");
      if (node.op == Op::kCall) {
        CheckCall(node);
      } else if (node.op == Op::kExtent) {
        CheckExtent(node);
      } else if (info.kind != OpKind::kEffect) {
        CheckTypes(module_, function_, node);
      } else if (node.op != Op::kExternal) {
        CheckEffect(node, depth);
      }
    }
    Define(node.results);
  }

  void CheckBinds(const Node& node) {
    for (const Size& symbol : node.binds) {
      Require(MayBind(node.op) && unbound_.erase(symbol) > 0 &&
                  FindBinding(function_, node, symbol).has_value(),
              "it cannot bind that symbol");
    }
  }

  void CheckExtent(const Node& node) const {
    RequireTypes(node.operands, {{DType::kI64, {}}});
    Require(node.binds.size() == 1, "expected one new late symbol");
    const Type empty{DType::kBool, {node.binds[0], 0}};
    Require(TypesOf(node.results) == std::vector{empty},
            "expected an empty result of that length");
  }

  void CheckEffect(const Node& node, int depth) const {
    Require(node.results.empty(), "expected no results");
    if (node.op == Op::kCheck) {
      RequireTypes(node.operands, {{DType::kBool, {}}});
      return;
    }
    Require(depth == 0, "state is set only at the top level");
    const int state = RequireLiteralBelow(node.sizes[0], module_.states.size());
    RequireTypes(node.operands, {module_.states[state]});
  }

  void CheckCall(const Node& node) const {
    Require(!node.sizes.empty(), "expected a function's number");
    const Function& callee =
        module_.functions[RequireLiteralBelow(node.sizes[0], number_)];
    Require(node.sizes.size() == callee.symbols.size() + 1,
            "expected a size for each of the callee's symbols");
    Require(
        std::ranges::count(callee.body.nodes, Op::kSetState, &Node::op) == 0,
        "the callee sets state");
    Require(callee.late_symbols.empty(), "the callee has late symbols");
    Substitution bind;
    for (size_t i = 0; i < callee.symbols.size(); ++i) {
      bind.Bind(callee.symbols[i], node.sizes[i + 1]);
    }
    const auto bound_types = [&](const std::vector<Value>& values) {
      std::vector<Type> types;
      types.reserve(values.size());
      for (const Value value : values) {
        types.push_back(bind(callee.types[value]));
      }
      return types;
    };
    RequireTypes(node.operands, bound_types(callee.body.parameters));
    RequireTypes(node.results, bound_types(callee.body.results));
  }

  void CheckGradientRule(const Node& node) const {
    Require(node.operands.size() >= node.results.size(), "too few operands");
    const auto sources = node.operands.begin() + std::ssize(node.results);
    const std::vector<Type> results = TypesOf(node.results);
    RequireTypes({node.operands.begin(), sources}, results);
    Require(node.regions.size() == (sources == node.operands.end() ? 0 : 1),
            "the number of regions is wrong");
    for (const Region& region : node.regions) {
      Require(!region.index, "only a loop has an index");
      RequireTypes(region.parameters, results);
      RequireTypes(region.results, TypesOf({sources, node.operands.end()}));
    }
  }

  // `types` name the node's own symbols, which `values` give their sizes.
  void RequireBoundTypes(const Node& node, const std::vector<Value>& values,
                         std::vector<Type> types) const {
    Require(values.size() == types.size(), "the number of values is wrong");
    if (!node.binds.empty()) {
      Require(std::ranges::equal(TypesOf(values), types, {}, &Type::rank,
                                 &Type::rank),
              "a rank is wrong");
      const std::vector<Size> sizes = BoundSizes(function_, node, values);
      Substitution bind;
      for (size_t i = 0; i < sizes.size(); ++i)
        bind.Bind(node.binds[i], sizes[i]);
      for (Type& type : types) type = bind(type);
    }
    RequireTypes(values, types);
  }

  void CheckControl(const Node& node) const {
    const Type flag{DType::kBool, {}};
    const std::vector<Type> results = TypesOf(node.results);
    Require(node.regions.size() == (node.op == Op::kIf ? 2 : 1),
            "the number of regions is wrong");
    std::vector<Type> returned = results;
    if (node.op == Op::kWhile) returned.insert(returned.begin(), flag);
    for (const Region& region : node.regions) {
      Require(region.index.has_value() == (node.op == Op::kLoop),
              "only a loop has an index");
      RequireTypes(region.parameters,
                   node.op == Op::kIf ? std::vector<Type>{} : results);
      Require(node.binds.empty() || node.op == Op::kIf ||
                  TypesOf(region.parameters) == results,
              "the body's parameters are not spelled as the results");
      RequireBoundTypes(node, region.results, returned);
    }
    if (node.op != Op::kIf) {
      RequireBoundTypes(node, node.operands, returned);
      return;
    }
    Require(node.sizes.size() + node.operands.size() == 1,
            "expected one condition");
    if (node.sizes.empty()) RequireTypes(node.operands, {flag});
  }

  const Module& module_;
  size_t number_;
  const Function& function_;
  std::vector<State> state_;
  std::set<int> variables_;  // Those in scope.
  std::set<Size> unbound_;   // Late symbols.
  const Node* current_ = nullptr;
};

}  // namespace

std::optional<std::string> FindViolation(const Module& module) {
  for (size_t i = 0; i < module.functions.size(); ++i) {
    if (auto violation = FunctionVerifier(module, i).Run()) return violation;
  }
  return std::nullopt;
}

}  // namespace ingot::ir
