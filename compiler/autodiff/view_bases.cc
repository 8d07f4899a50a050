#include "compiler/autodiff/view_bases.h"

#include "compiler/autodiff/saving.h"

namespace ingot::autodiff {

using ir::Value;

std::map<Value, ViewOfBase> FindViews(const ir::Function& function,
                                      const ir::Region& iteration,
                                      const ir::Size& index,
                                      const std::set<Value>& values) {
  std::map<Value, Value> sources;
  const auto source_of = [&](Value value) {
    return sources.contains(value) ? sources[value] : value;
  };
  for (const ir::Node& node : iteration.nodes) {
    if (node.op != ir::Op::kReshape) continue;
    sources.emplace(node.result(), source_of(node.operands[0]));
  }
  // By source. A concatenation is its own source, so it is never a part too.
  std::map<Value, ViewOfBase> shared;
  for (const ir::Node& node : iteration.nodes) {
    if (node.op != ir::Op::kConcat || !values.contains(node.result())) continue;
    const int axis = node.Literal(0);
    shared.insert_or_assign(node.result(), ViewOfBase{.base = node.result()});
    ir::Size start = 0;
    for (const Value part : node.operands) {
      const ir::Size count = function.types[part].shape[axis];
      if (DependsOn({count}, index)) break;
      shared.try_emplace(source_of(part), node.result(), axis, start, count);
      start = start + count;
    }
  }
  std::map<Value, ViewOfBase> views;
  for (const Value value : values) {
    views.emplace(value,
                  shared.try_emplace(source_of(value), value).first->second);
  }
  return views;
}

}  // namespace ingot::autodiff
