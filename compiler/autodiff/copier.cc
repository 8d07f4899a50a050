#include "compiler/autodiff/copier.h"

#include <utility>

namespace ingot::autodiff {

using ir::Value;

Value Copier::operator[](Value value) const {
  const auto found = copies_.find(value);
  return found == copies_.end() ? value : found->second;
}

void Copier::Translate(std::vector<Value>& values) const {
  for (Value& value : values) value = (*this)[value];
}

void Copier::Define(std::vector<Value>& values) {
  for (const Value value : values) {
    copies_[value] = function_.NewValue(bind_(function_.types[value]));
  }
  Translate(values);
}

void Copier::Append(const std::vector<ir::Node>& nodes,
                    std::vector<ir::Node>& to) {
  for (const ir::Node& node : nodes) {
    ir::Node copy{node.op, node.sizes, node.operands, node.text, node.results};
    copy.origin = node.origin;
    Translate(copy.operands);
    for (ir::Size& size : copy.sizes) size = bind_(size);
    for (const ir::Region& inner : node.regions) {
      copy.regions.push_back(Copy(inner, copy.sizes));
    }
    Define(copy.results);
    to.push_back(std::move(copy));
  }
}

ir::Region Copier::Copy(const ir::Region& region,
                        const std::vector<ir::Size>& sizes) {
  ir::Region copy{.parameters = region.parameters, .results = region.results};
  if (region.index) {
    copy.index = ir::Size::Index(function_.next_symbol++, sizes[0]);
    Bind(*region.index, *copy.index);
  }
  Define(copy.parameters);
  Append(region.nodes, copy.nodes);
  Translate(copy.results);
  return copy;
}

}  // namespace ingot::autodiff
