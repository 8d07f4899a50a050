#include "compiler/schedule/epilogues.h"

#include <set>
#include <unordered_map>

namespace ingot::schedule {
namespace {

constexpr size_t kMaxEpilogueNodes = 48;

}  // namespace

void FindEpilogues(const ir::Function& function, const ir::Region& region,
                   const Preferences& preferences, Schedule& schedule,
                   std::vector<bool>& in_epilogue) {
  const size_t end = region.nodes.size();
  std::unordered_map<ir::Value, std::vector<size_t>> readers;
  for (size_t i = 0; i < end; ++i) {
    ir::ForEachUse(region.nodes[i],
                   [&](ir::Value value) { readers[value].push_back(i); });
  }
  for (const ir::Value result : region.results) readers[result].push_back(end);

  for (const ir::Node& product : region.nodes) {
    if (!product.Has(ir::kTakesEpilogue)) continue;
    const ir::Size& columns = function.types[product.result()].shape.back();
    std::vector<ir::Value> run = {product.result()};
    size_t length = 1;
    std::set<size_t> pending;
    while (run.size() < kMaxEpilogueNodes) {
      pending.insert(readers[run.back()].begin(), readers[run.back()].end());
      if (pending.empty() || *pending.begin() == end) break;
      const ir::Node& next =
          region.nodes[pending.extract(pending.begin()).value()];
      const bool is_elementwise = next.kind() == ir::OpKind::kElementwise;
      if (!is_elementwise && next.op != ir::Op::kReshape) break;
      if (in_epilogue[next.result()] || schedule.stored[next.result()]) break;
      run.push_back(next.result());
      const ir::Shape& shape = function.types[next.result()].shape;
      if (is_elementwise && pending.empty() && !shape.empty() &&
          shape.back() == columns &&
          !(preferences.widens_freely && ir::IsWidening(function, next))) {
        length = run.size();
      }
    }
    for (size_t i = 0; i + 1 < length; ++i) in_epilogue[run[i]] = true;
    schedule.stored[run[length - 1]] = true;
    schedule.product[run[length - 1]] = &product;
    schedule.runs_here[run[length - 1]] = {run[length - 1]};
  }
}

}  // namespace ingot::schedule
