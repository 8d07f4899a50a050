#include "compiler/passes/hoist_invariants.h"

#include <algorithm>
#include <unordered_set>

namespace ingot::passes {
namespace {

using ir::Node;
using ir::Op;

// These are in bounds only because the loop runs, or because a check passed.
bool NeedsItsPlace(Op op) {
  return op == Op::kSlice || op == Op::kWindow || op == Op::kUpdate ||
         op == Op::kGather || op == Op::kScatter;
}

void HoistFrom(const ir::Function& function, Node& loop,
               std::vector<Node>& outside) {
  ir::Region& body = loop.regions[0];
  const auto uses_index = [&](const ir::Size& size) {
    return body.index && ir::ContainsVariable(size, body.index->AsAtom()->id);
  };
  bool surely_reached =
      loop.op == Op::kLoop && ir::RangeOf(loop.sizes[0]).low > 0;
  std::unordered_set<ir::Value> varying(body.parameters.begin(),
                                        body.parameters.end());
  std::vector<Node> inside;
  for (Node& node : body.nodes) {
    const bool stays =
        node.kind() >= ir::OpKind::kEffect ||
        (NeedsItsPlace(node.op) && !surely_reached) ||
        std::ranges::any_of(node.operands,
                            [&](ir::Value v) { return varying.contains(v); }) ||
        std::ranges::any_of(node.sizes, uses_index) ||
        std::ranges::any_of(function.types[node.result()].shape, uses_index);
    if (stays) varying.insert(node.results.begin(), node.results.end());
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
          HoistFrom(function, node, nodes);
        }
        nodes.push_back(std::move(node));
      }
      region.nodes = std::move(nodes);
    });
  }
}

}  // namespace ingot::passes
