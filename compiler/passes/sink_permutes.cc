#include "compiler/passes/sink_permutes.h"

#include <algorithm>
#include <unordered_map>

#include "compiler/ir/late_symbols.h"
#include "compiler/passes/rewrite.h"

namespace ingot::passes {
namespace {

using ir::Builder;
using ir::Node;
using ir::Op;
using ir::OpKind;
using ir::Shape;
using ir::Value;

// Axis i of the result is axis order[i] of the source.
using Order = std::vector<int>;

struct Permuted {
  Value source = 0;
  Order order;
};

Shape Unpermuted(const Shape& shape, const Order& order) {
  Shape source(shape.size());
  for (size_t i = 0; i < order.size(); ++i) source[order[i]] = shape[i];
  return source;
}

Order Inverse(const Order& order) {
  Order inverse(order.size());
  for (int i = 0; i < std::ssize(order); ++i) inverse[order[i]] = i;
  return inverse;
}

// Closes the gaps that dropped axes left.
Order Renumbered(const Order& order) {
  Order dense;
  dense.reserve(order.size());
  for (const int axis : order) {
    dense.push_back(static_cast<int>(
        std::ranges::count_if(order, [&](int other) { return other < axis; })));
  }
  return dense;
}

class Sinker {
 public:
  explicit Sinker(ir::Function& function) : function_(function) {}

  void Visit(ir::Region& region) {
    std::vector<Node> nodes;
    Builder builder(function_, nodes);
    for (Node& node : region.nodes) {
      if (const std::optional<Permuted> sunk = Sink(node, builder)) {
        builder.Permute(sunk->source, sunk->order);
        builder.RenameLast(node.result());
        if (!std::ranges::is_sorted(sunk->order))
          permuted_[node.result()] = *sunk;
        continue;
      }
      for (ir::Region& inner : node.regions) Visit(inner);
      if (node.op == Op::kFill) repeated_[node.result()] = std::nullopt;
      if (node.op == Op::kBroadcast)
        repeated_[node.result()] = node.operands[0];
      nodes.push_back(std::move(node));
    }
    region.nodes = std::move(nodes);
  }

 private:
  Shape ShapeOf(Value value) const { return function_.types[value].shape; }

  // The node's result as a permutation of a new value, if it can be one.
  std::optional<Permuted> Sink(const Node& node, Builder& builder) {
    if (node.op == Op::kPermute) return Start(node);
    const auto first = std::ranges::find_if(
        node.operands, [&](Value v) { return permuted_.contains(v); });
    if (first == node.operands.end() || ir::IsAppend(function_, node))
      return std::nullopt;
    const Permuted operand = permuted_[*first];
    if (node.op == Op::kReshape) return SinkSqueeze(node, operand, builder);
    const bool has_axis = node.op == Op::kSlice || node.op == Op::kConcat ||
                          node.op == Op::kWindow || node.op == Op::kGather ||
                          node.kind() == OpKind::kReduction;
    if (!has_axis && node.kind() != OpKind::kElementwise) return std::nullopt;
    // A `concat` copies anyway, so it may as well transpose an odd part.
    if (node.op != Op::kConcat &&
        !std::ranges::all_of(
            node.operands, [&](Value v) { return Suits(v, operand.order); })) {
      return std::nullopt;
    }
    std::vector<Value> operands;
    operands.reserve(node.operands.size());
    for (const Value value : node.operands)
      operands.push_back(Unpermute(value, operand.order, builder));
    std::vector<ir::Size> sizes = node.sizes;
    Order order = operand.order;
    if (node.kind() == OpKind::kReduction) {
      for (ir::Size& axis : sizes) axis = order[axis.constant()];
      std::ranges::sort(sizes);
    } else if (has_axis) {
      const int axis = order[node.Literal(0)];
      sizes[0] = axis;
      if (node.op == Op::kWindow) {
        for (int& other : order) other += other > axis ? 1 : 0;
        order.insert(order.begin() + node.Literal(0) + 1, axis + 1);
      }
    }
    const ir::Type type = builder.TypeOf(node.result());
    return Permuted{
        builder.Add(node.op, operands,
                    {type.dtype, Unpermuted(type.shape, order)}, sizes),
        order};
  }

  std::optional<Permuted> Start(const Node& permute) {
    const auto inner = permuted_.find(permute.operands[0]);
    Permuted result{permute.operands[0], {}};
    for (size_t i = 0; i < permute.sizes.size(); ++i)
      result.order.push_back(permute.Literal(i));
    if (inner != permuted_.end()) {
      result.source = inner->second.source;
      for (int& axis : result.order) axis = inner->second.order[axis];
    } else if (result.order.empty() ||
               result.order.back() == std::ssize(result.order) - 1) {
      return std::nullopt;
    }
    return result;
  }

  // A reshape that only drops axes of size 1, as follows a reduction.
  std::optional<Permuted> SinkSqueeze(const Node& node, const Permuted& operand,
                                      Builder& builder) {
    const Shape from = ShapeOf(node.operands[0]);
    const Shape to = ShapeOf(node.result());
    Order kept;
    for (size_t i = 0; i < from.size(); ++i) {
      if (kept.size() < to.size() && from[i] == to[kept.size()]) {
        kept.push_back(operand.order[i]);
      } else if (from[i] != 1) {
        return std::nullopt;
      }
    }
    if (kept.size() != to.size()) return std::nullopt;
    const Order order = Renumbered(kept);
    return Permuted{builder.Reshape(operand.source, Unpermuted(to, order)),
                    order};
  }

  bool Suits(Value value, const Order& order) const {
    const auto found = permuted_.find(value);
    return found != permuted_.end() ? found->second.order == order
                                    : repeated_.contains(value);
  }

  Value Unpermute(Value value, const Order& order, Builder& builder) {
    if (permuted_.contains(value) && Suits(value, order))
      return permuted_[value].source;
    const std::optional<Value> small =
        repeated_.contains(value) ? repeated_[value] : std::nullopt;
    if (!small) return builder.Permute(value, Inverse(order));
    return builder.Broadcast(builder.Permute(*small, Inverse(order)),
                             Unpermuted(ShapeOf(value), order));
  }

  ir::Function& function_;
  std::unordered_map<Value, Permuted> permuted_;
  // Broadcasts with their operands, and fills: any order suits them.
  std::unordered_map<Value, std::optional<Value>> repeated_;
};

}  // namespace

void SinkPermutes(ir::Module& module) {
  for (ir::Function& function : module.functions)
    Sinker(function).Visit(function.body);
}

}  // namespace ingot::passes
