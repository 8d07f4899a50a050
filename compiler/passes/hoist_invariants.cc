#include "compiler/passes/hoist_invariants.h"

#include <algorithm>
#include <unordered_set>

#include "compiler/ir/late_symbols.h"
#include "compiler/ir/type_rules.h"

namespace ingot::passes {
namespace {

using ir::Node;
using ir::Op;

bool MayBeNegative(const ir::Size& size, const ir::Function& function,
                   const Node& node) {
  const auto has_size = [&](ir::Value operand) {
    return std::ranges::count(function.types[operand].shape, size) > 0;
  };
  return !ir::ProvablyAtMost(0, size) &&
         std::ranges::none_of(node.operands, has_size);
}

// Whether the node may be valid only because the loop runs, or because a check
// passed: its reads are in bounds then, or its sizes match and are not
// negative.
bool NeedsItsPlace(const ir::Module& module, const ir::Function& function,
                   const Node& node) {
  return node.Has(ir::kNeedsBounds) ||
         std::ranges::any_of(function.types[node.result()].shape,
                             [&](const ir::Size& size) {
                               return MayBeNegative(size, function, node);
                             }) ||
         !ir::HasExactTypes(module, function, node);
}

void HoistFrom(const ir::Module& module, const ir::Function& function,
               Node& loop, std::vector<Node>& outside) {
  ir::Region& body = loop.regions[0];
  std::vector<ir::Size> variables = loop.binds;
  if (body.index) variables.push_back(*body.index);
  bool surely_reached =
      loop.op == Op::kLoop && ir::RangeOf(loop.sizes[0]).low > 0;
  std::unordered_set<ir::Value> varying(body.parameters.begin(),
                                        body.parameters.end());
  std::vector<Node> inside;
  for (Node& node : body.nodes) {
    const bool stays =
        !node.Has(ir::kPure) ||
        std::ranges::any_of(node.operands,
                            [&](ir::Value v) { return varying.contains(v); }) ||
        ir::NamesAny(node.sizes, variables) ||
        ir::NamesAny(function.types[node.result()].shape, variables) ||
        (!surely_reached && NeedsItsPlace(module, function, node));
    if (stays) varying.insert(node.results.begin(), node.results.end());
    variables.insert(variables.end(), node.binds.begin(), node.binds.end());
    if (ir::HasEffects(node)) surely_reached = false;
    (stays ? inside : outside).push_back(std::move(node));
  }
  body.nodes = std::move(inside);
}

}  // namespace

void HoistInvariants(ir::Module& module) {
  for (ir::Function& function : module.functions) {
    ir::ForEachRegion(function.body, [&](ir::Region& region) {
      std::vector<Node> nodes;
      for (Node& node : region.nodes) {
        if (node.op == Op::kLoop || node.op == Op::kWhile) {
          HoistFrom(module, function, node, nodes);
        }
        nodes.push_back(std::move(node));
      }
      region.nodes = std::move(nodes);
    });
  }
}

}  // namespace ingot::passes
