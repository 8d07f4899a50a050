#include "compiler/schedule/twin_sums.h"

#include <map>
#include <utility>
#include <vector>

namespace ingot::schedule {

void FindTwinSums(const ir::Region& region, Schedule& schedule) {
  std::map<std::pair<ir::Value, std::vector<ir::Size>>, const ir::Node*> sums;
  for (const ir::Node& node : region.nodes) {
    if (node.op == ir::Op::kSum && !schedule.stored[node.result()]) {
      sums[{node.operands[0], node.sizes}] = &node;
    }
  }
  for (const auto& [terms, squares] : sums) {
    const ir::Node* product = schedule.definition[terms.first];
    if (schedule.stored[terms.first] || product->op != ir::Op::kMul ||
        product->operands[0] != product->operands[1]) {
      continue;
    }
    const auto plain = sums.find({product->operands[0], terms.second});
    if (plain == sums.end()) continue;
    schedule.twin[plain->second->result()] = squares;
    schedule.twin[squares->result()] = plain->second;
  }
}

}  // namespace ingot::schedule
