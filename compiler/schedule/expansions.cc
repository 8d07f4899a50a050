#include "compiler/schedule/expansions.h"

#include <unordered_map>

#include "compiler/ir/type_rules.h"

namespace ingot::schedule {
namespace {

using ir::Node;
using ir::Op;
using ir::Value;

// Each thread repeats the lines that it shares with its neighbours. That pays
// only for a shallow product, of an image that would not stay in the cache.
constexpr int64_t kMostTerms = 128;
constexpr int64_t kCachedFloats = 128 << 10;

bool Suits(const ir::Function& function, const Node& product,
           const ir::Shape& image) {
  if (product.op != Op::kMatmulPanels) return false;
  const ir::Type& panels = function.types[product.operands[1]];
  return panels.dtype == DType::kF32 && panels.rank() == 3 &&
         function.types[product.result()].shape.back() == image[3] &&
         ir::ProvablyAtMost(panels.shape[1], kMostTerms) &&
         !ir::ProvablyAtMost(image[1], 1) &&
         !ir::ProvablyAtMost(image[1] * image[2] * image[3], kCachedFloats);
}

}  // namespace

void FindExpansions(const ir::Function& function, const ir::Region& region,
                    Schedule& schedule) {
  std::unordered_map<Value, int> uses;
  for (const Node& node : region.nodes)
    ir::ForEachUse(node, [&](Value value) { ++uses[value]; });
  for (const Value result : region.results) ++uses[result];
  const auto is_private = [&](Value value) {
    return schedule.region[value] == &region &&
           schedule.definition[value] != nullptr && uses.at(value) == 1;
  };
  for (const Node& node : region.nodes) {
    if (node.op != Op::kConvolution || node.text != ir::kDepthwise) continue;
    Value value = node.operands[0];
    while (is_private(value) && schedule.definition[value]->op == Op::kReshape)
      value = schedule.definition[value]->operands[0];
    if (is_private(value) && schedule.product[value] != nullptr &&
        Suits(function, *schedule.product[value],
              function.types[node.operands[0]].shape)) {
      schedule.expansion[node.result()] = value;
      schedule.runs_here[value].clear();
    }
  }
}

}  // namespace ingot::schedule
