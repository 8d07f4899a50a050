#include "compiler/passes/write_only_new_parts.h"

#include <map>
#include <ranges>
#include <unordered_map>
#include <utility>
#include <vector>

#include "compiler/ir/array.h"

namespace ingot::passes {
namespace {

using ir::Array;
using ir::Node;
using ir::Op;
using ir::Value;

class Appender {
 public:
  Appender(ir::Function& function, std::vector<Node>& nodes)
      : function_(function), nodes_(nodes) {}

  void Run() {
    for (size_t i = 0; i < nodes_.size(); ++i) {
      const Node& node = nodes_[i];
      if (ir::HasEffects(node)) after_effects_ = i + 1;
      if (node.op == Op::kConcat || node.op == Op::kSlice)
        positions_[node.result()] = i;
      if (node.op == Op::kUpdate) TryStore(i);
    }
    if (buffers_.empty()) return;
    std::vector<Node> nodes;
    ir::Builder builder(function_, nodes);
    std::map<size_t, Value> latest;  // Each buffer, by its `update`.
    for (size_t i = 0; i < nodes_.size(); ++i) {
      const auto store = buffers_.find(i);
      if (store == buffers_.end()) {
        nodes.push_back(nodes_[i]);
        continue;
      }
      const Node& node = nodes_[i];
      Value& buffer =
          latest.try_emplace(store->second, nodes_[store->second].operands[0])
              .first->second;
      const int axis = node.Literal(0);
      if (node.op == Op::kConcat) buffer = Append(node, buffer, builder);
      builder.Slice(buffer, axis, 0, builder.TypeOf(node.result()).shape[axis]);
      builder.RenameLast(node.result());
    }
    nodes_ = std::move(nodes);
  }

 private:
  ir::Size Length(Value value, int axis) const {
    return function_.types[value].shape[axis];
  }

  void TryStore(size_t position) {
    const Node& update = nodes_[position];
    if (update.sizes[1] != 0 || update.sizes[2] != 1) return;
    const int axis = update.Literal(0);
    std::vector<size_t> chain;
    auto found = positions_.find(update.operands[1]);
    for (; found != positions_.end() && nodes_[found->second].op == Op::kConcat;
         found = positions_.find(nodes_[found->second].operands[0])) {
      if (nodes_[found->second].Literal(0) != axis ||
          buffers_.contains(found->second)) {
        return;
      }
      chain.push_back(found->second);
    }
    if (chain.empty() || found == positions_.end()) return;
    const Node& slice = nodes_[found->second];
    if (slice.operands[0] != update.operands[0] || slice.sizes != update.sizes)
      return;
    // The writes move up, where a check may not yet have kept them in bounds.
    if (chain.back() < after_effects_ &&
        !ir::ProvablyAtMost(Length(update.operands[1], axis),
                            Length(update.operands[0], axis))) {
      return;
    }
    for (const size_t concat : chain) buffers_[concat] = position;
    buffers_[position] = position;
  }

  Value Append(const Node& concat, Value buffer, ir::Builder& builder) const {
    const int axis = concat.Literal(0);
    ir::Size end = Length(concat.operands[0], axis);
    for (const Value part : concat.operands | std::views::drop(1)) {
      buffer =
          Array(builder, buffer).Update(axis, end, {builder, part}).value();
      end = end + Length(part, axis);
    }
    return buffer;
  }

  ir::Function& function_;
  std::vector<Node>& nodes_;
  size_t after_effects_ = 0;
  std::unordered_map<Value, size_t> positions_;
  // For each node to replace, the position of the `update` that stores it.
  std::map<size_t, size_t> buffers_;
};

}  // namespace

void WriteOnlyNewParts(ir::Module& module) {
  for (ir::Function& function : module.functions) {
    ir::ForEachRegion(function.body, [&](ir::Region& region) {
      Appender(function, region.nodes).Run();
    });
  }
}

}  // namespace ingot::passes
