#include "compiler/passes/narrow_products.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <vector>

namespace ingot::passes {
namespace {

using ir::Node;
using ir::Op;
using ir::Value;

constexpr int kMaxDepth = 32;  // Bounds the recursion that rebuilds the views.

bool OnlyMoves(const Node& node) {
  if (node.op == Op::kFill || node.op == Op::kPad) return node.text == "0";
  return node.kind() == ir::OpKind::kMovement || node.op == Op::kConcat ||
         node.op == Op::kPanels;
}

class Narrower {
 public:
  explicit Narrower(ir::Function& function) : function_(function) {
    ir::ForEachRegion(function.body, [&](const ir::Region& region) {
      for (const Value result : region.results) uses_[result].push_back({});
      for (const Node& node : region.nodes) {
        for (const Value operand : node.operands) {
          uses_[operand].push_back({.op = node.op, .results = node.results});
        }
      }
    });
  }

  void Visit(ir::Region& region) {
    std::vector<Node> nodes;
    ir::Builder builder(function_, nodes);
    for (Node& node : region.nodes) {
      for (ir::Region& inner : node.regions) Visit(inner);
      if (node.op == Op::kMatmul) TryNarrowing(node, builder);
      if (node.op == Op::kAttention) TryNarrowingAttention(node, builder);
      if (node.op == Op::kCast) TrySkipping(node, builder);
      Note(node);
      nodes.push_back(std::move(node));
    }
    region.nodes = std::move(nodes);
  }

 private:
  // An f32 value whose elements all came from halves, or are zeros.
  struct Widened {
    Node node;
    DType from = DType::kF32;  // While it has only zeros.
    int depth = 0;
  };

  void Note(const Node& node) {
    if (node.op != Op::kCast && !OnlyMoves(node)) return;
    if (function_.types[node.result()].dtype != DType::kF32) return;
    Widened widened{node};
    if (node.op == Op::kCast) {
      widened.from = function_.types[node.operands[0]].dtype;
      if (ir::TypeSetOf(widened.from) != ir::kStorageFloats) return;
    }
    for (size_t i = 0; i < node.operands.size() && node.op != Op::kCast; ++i) {
      const auto part = widened_.find(node.operands[i]);
      if (part == widened_.end()) return;
      const DType from = part->second.from;
      if (widened.from == DType::kF32) widened.from = from;
      if (from != DType::kF32 && from != widened.from) return;
      widened.depth = std::max(widened.depth, part->second.depth + 1);
    }
    if (widened.depth < kMaxDepth) widened_.emplace(node.result(), widened);
  }

  void TryNarrowing(Node& product, ir::Builder& builder) {
    const auto left = widened_.find(product.operands[0]);
    const auto right = widened_.find(product.operands[1]);
    if (left == widened_.end() || right == widened_.end()) return;
    const DType half = left->second.from;
    if (half == DType::kF32 || right->second.from != half) return;
    std::map<Value, Value> rebuilt;
    for (Value& operand : product.operands) {
      operand = Rebuild(operand, half, builder, rebuilt);
    }
  }

  bool IsOnlyRoundedTo(DType half, Value value, int depth = 1) {
    return depth < kMaxDepth &&
           std::ranges::all_of(
               uses_[value],
               [&](const Node& use) {
                 if (use.op == Op::kCast)
                   return function_.types[use.result()].dtype == half;
                 return use.kind() == ir::OpKind::kMovement &&
                        IsOnlyRoundedTo(half, use.result(), depth + 1);
               });
  }

  // The node becomes a widening of the new one.
  void TryNarrowingAttention(Node& node, ir::Builder& builder) {
    const auto source = [&](int i) {
      const auto found = widened_.find(node.operands[i]);
      return found == widened_.end() ? DType::kF32 : found->second.from;
    };
    const DType half = source(0);
    if (half == DType::kF32 || source(1) != half || source(2) != half ||
        !IsOnlyRoundedTo(half, node.result()))
      return;
    std::map<Value, Value> rebuilt;
    for (const int i : {0, 1, 2})
      node.operands[i] = Rebuild(node.operands[i], half, builder, rebuilt);
    node.operands = {builder.Add(Op::kAttention, node.operands,
                                 {half, builder.TypeOf(node.result()).shape},
                                 node.sizes, node.text)};
    node.op = Op::kCast;
    node.sizes.clear();
    node.text.clear();
  }

  // Rounding what was widened gives it back.
  void TrySkipping(Node& cast, ir::Builder& builder) {
    const DType to = builder.TypeOf(cast.result()).dtype;
    const auto source = widened_.find(cast.operands[0]);
    if (to == DType::kF32 || source == widened_.end() ||
        source->second.from != to)
      return;
    std::map<Value, Value> rebuilt;
    cast.operands = {Rebuild(cast.operands[0], to, builder, rebuilt)};
    cast.op = Op::kReshape;
  }

  Value Rebuild(Value value, DType half, ir::Builder& builder,
                std::map<Value, Value>& rebuilt) {
    const Node& node = widened_.at(value).node;
    if (node.op == Op::kCast) return node.operands[0];
    if (rebuilt.contains(value)) return rebuilt[value];
    std::vector<Value> operands;
    for (const Value operand : node.operands) {
      operands.push_back(Rebuild(operand, half, builder, rebuilt));
    }
    return rebuilt[value] = builder.Add(node.op, operands,
                                        {half, builder.TypeOf(value).shape},
                                        node.sizes, node.text);
  }

  ir::Function& function_;
  std::unordered_map<Value, Widened> widened_;
  // Only their operators and results. A region's result has a `fill`.
  std::unordered_map<Value, std::vector<Node>> uses_;
};

}  // namespace

void NarrowProducts(ir::Module& module) {
  for (ir::Function& function : module.functions) {
    Narrower(function).Visit(function.body);
  }
}

}  // namespace ingot::passes
