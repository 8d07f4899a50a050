#include "compiler/passes/inline_calls.h"

#include "compiler/ir/substitution.h"

namespace ingot::passes {
namespace {

using ir::Function;
using ir::Node;
using ir::Region;
using ir::Value;

// Copies one function's nodes into another, with fresh values and indices.
class Copier {
 public:
  Copier(const ir::Module& module, const Function& source, Function& target)
      : module_(module),
        source_(source),
        target_(target),
        copies_(source.types.size()) {}

  Region CopyFunction() { return CopyRegion(source_.body, {}); }

 private:
  std::vector<Value> Copies(const std::vector<Value>& values) const {
    std::vector<Value> copies;
    copies.reserve(values.size());
    for (const Value value : values) copies.push_back(copies_[value]);
    return copies;
  }

  std::vector<Value> Define(const std::vector<Value>& values) {
    for (const Value value : values) {
      copies_[value] = target_.NewValue(bind_(source_.types[value]));
    }
    return Copies(values);
  }

  Region CopyRegion(const Region& region, const std::vector<ir::Size>& sizes) {
    Region copy;
    if (region.index) {
      copy.index = ir::Size::Index(target_.next_symbol++, sizes[0]);
      bind_.Bind(*region.index, *copy.index);
    }
    copy.parameters = Define(region.parameters);
    CopyNodes(region, copy.nodes);
    copy.results = Copies(region.results);
    return copy;
  }

  void CopyNodes(const Region& region, std::vector<Node>& nodes) {
    for (const Node& node : region.nodes) {
      Node copy{
          .op = node.op, .operands = Copies(node.operands), .text = node.text};
      copy.origin = first_origin_ + node.origin;
      copy.binds = node.binds;  // No callee has any.
      for (const ir::Size& size : node.sizes) copy.sizes.push_back(bind_(size));
      if (node.op == ir::Op::kCall) {
        const std::vector<Value> results = Inline(copy, nodes);
        for (size_t i = 0; i < results.size(); ++i) {
          copies_[node.results[i]] = results[i];
        }
        continue;
      }
      for (const Region& inner : node.regions) {
        copy.regions.push_back(CopyRegion(inner, copy.sizes));
      }
      copy.results = Define(node.results);
      nodes.push_back(std::move(copy));
    }
  }

  // The callee comes earlier, so it has no calls left: this recurses once.
  std::vector<Value> Inline(const Node& call, std::vector<Node>& nodes) {
    const Function& callee = module_.functions[call.Literal(0)];
    Copier copier(module_, callee, target_);
    copier.first_origin_ = call.origin;
    for (size_t i = 0; i < callee.symbols.size(); ++i) {
      copier.bind_.Bind(callee.symbols[i], call.sizes[i + 1]);
    }
    for (size_t i = 0; i < call.operands.size(); ++i) {
      copier.copies_[callee.body.parameters[i]] = call.operands[i];
    }
    copier.CopyNodes(callee.body, nodes);
    return copier.Copies(callee.body.results);
  }

  const ir::Module& module_;
  const Function& source_;
  Function& target_;
  std::vector<Value> copies_;
  ir::Substitution bind_;
  int32_t first_origin_ = 0;
};

}  // namespace

void InlineCalls(ir::Module& module) {
  for (Function& function : module.functions) {
    Function flat{.symbols = function.symbols,
                  .late_symbols = function.late_symbols,
                  .next_symbol = function.next_symbol,
                  .is_entry = function.is_entry};
    flat.body = Copier(module, function, flat).CopyFunction();
    function = std::move(flat);
  }
  for (Function& function : module.functions) {
    if (!function.is_entry) function = {.is_entry = false};
  }
}

}  // namespace ingot::passes
