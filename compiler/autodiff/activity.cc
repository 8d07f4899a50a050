#include "compiler/autodiff/activity.h"

#include "compiler/ir/array.h"

namespace ingot::autodiff {
namespace {

using ir::Op;
using ir::Value;

std::vector<bool> Reachable(const std::vector<std::vector<Value>>& links,
                            std::vector<Value> pending) {
  std::vector<bool> reached(links.size());
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    if (reached[value]) continue;
    reached[value] = true;
    pending.insert(pending.end(), links[value].begin(), links[value].end());
  }
  return reached;
}

}  // namespace

Dependencies::Dependencies(const ir::Function& function)
    : function_(function),
      operands_(function.types.size()),
      users_(function.types.size()) {
  for (const ir::Node& node : function.body.nodes) Visit(node);
}

std::vector<bool> Dependencies::Above(const std::vector<Value>& values) const {
  return Reachable(operands_, values);
}

std::vector<bool> Dependencies::Below(const std::vector<Value>& values) const {
  return Reachable(users_, values);
}

void Dependencies::Visit(const ir::Node& node) {
  const bool has_rule = node.op == Op::kWithGradient;
  if (has_rule || node.regions.empty()) {
    for (size_t i = has_rule ? node.results.size() : 0;
         i < node.operands.size(); ++i) {
      for (const Value result : node.results) Link(result, node.operands[i]);
    }
    return;
  }
  // A `while` has its condition before the carried values.
  const size_t first = node.op == Op::kWhile ? 1 : 0;
  for (const ir::Region& region : node.regions) {
    for (const ir::Node& inner : region.nodes) Visit(inner);
    for (size_t i = 0; i < node.results.size(); ++i) {
      Link(node.results[i], region.results[first + i]);
      if (node.op == Op::kIf) continue;
      Link(node.results[i], node.operands[first + i]);
      Link(region.parameters[i], node.operands[first + i]);
      Link(region.parameters[i], region.results[first + i]);
    }
  }
}

void Dependencies::Link(Value result, Value operand) {
  if (IsFloat(function_.types[result]) && IsFloat(function_.types[operand])) {
    operands_[result].push_back(operand);
    users_[operand].push_back(result);
  }
}

}  // namespace ingot::autodiff
