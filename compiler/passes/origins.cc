#include "compiler/passes/origins.h"

#include <algorithm>
#include <limits>
#include <ranges>

#include "compiler/base/error.h"

namespace ingot::passes {
namespace {

using Origins = std::vector<int32_t>;  // By value.

// A call takes no number. It holds the last one before its callee's.
void Number(ir::Region& region, const std::vector<int32_t>& node_counts,
            int32_t& last) {
  for (ir::Node& node : region.nodes) {
    const bool is_call = node.op == ir::Op::kCall;
    const int32_t count = is_call ? node_counts[node.Literal(0)] : 1;
    if (count > std::numeric_limits<int32_t>::max() - last) {
      throw UserError("the graph has too many nodes");
    }
    node.origin = is_call ? last : last + 1;
    last += count;
    for (ir::Region& inner : node.regions) Number(inner, node_counts, last);
  }
}

Origins OriginsOfValues(ir::Function& function) {
  Origins origins(function.types.size());
  ir::ForEachRegion(function.body, [&](const ir::Region& region) {
    for (const ir::Node& node : region.nodes) {
      for (const ir::Value value : node.results) origins[value] = node.origin;
    }
  });
  return origins;
}

// Backwards, so that the first user is the last to write `of_users`.
void Restore(ir::Region& region, const Origins& before, Origins& of_users,
             int32_t outer) {
  for (const ir::Value value : region.results) of_users[value] = outer;
  for (ir::Node& node : std::views::reverse(region.nodes)) {
    if (node.origin == 0 && !node.results.empty()) {
      const ir::Value value = node.result();
      node.origin =
          value < std::ssize(before) ? before[value] : of_users[value];
    }
    for (ir::Region& inner : node.regions) {
      Restore(inner, before, of_users, node.origin);
    }
    for (const ir::Value value : node.operands) of_users[value] = node.origin;
  }
}

}  // namespace

std::vector<int32_t> NumberOrigins(ir::Module& module) {
  std::vector<int32_t> node_counts;
  std::vector<int32_t> starts = {0};
  for (ir::Function& function : module.functions) {
    const int32_t first = function.is_entry ? starts.back() : 0;
    int32_t last = first;
    Number(function.body, node_counts, last);
    node_counts.push_back(last - first);
    starts.push_back(function.is_entry ? last : starts.back());
  }
  return starts;
}

void RunKeepingOrigins(const std::function<void(ir::Module&)>& pass,
                       ir::Module& module) {
  std::vector<Origins> before;
  before.reserve(module.functions.size());
  for (ir::Function& function : module.functions) {
    before.push_back(OriginsOfValues(function));
  }
  pass(module);
  for (size_t i = 0; i < std::min(before.size(), module.functions.size());
       ++i) {
    ir::Function& function = module.functions[i];
    Origins of_users(function.types.size());
    Restore(function.body, before[i], of_users, 0);
  }
}

}  // namespace ingot::passes
