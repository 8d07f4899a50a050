#include "compiler/passes/sink_permutes.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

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

// Axes of a reshape's operand and of its result that hold the same elements.
struct Group {
  Order from;
  Order to;
};

// In the order of the axes. The operand's axes of size 1 are in none, and the
// result's are in the group that follows them, or else in a last one.
std::optional<std::vector<Group>> GroupsOf(const Shape& from, const Shape& to) {
  std::vector<Group> groups(1);
  for (int i = 0, j = 0; i < std::ssize(from) || j < std::ssize(to);) {
    if (i < std::ssize(from) && from[i] == 1) {
      ++i;
      continue;
    }
    if (j < std::ssize(to) && to[j] == 1) {
      groups.back().to.push_back(j++);
      continue;
    }
    const auto ends = [&]() -> std::optional<std::pair<int, int>> {
      for (int a = i + 1; a <= std::ssize(from); ++a) {
        for (int b = j + 1; b <= std::ssize(to); ++b) {
          if (ir::Product({from.begin() + i, from.begin() + a}) ==
              ir::Product({to.begin() + j, to.begin() + b})) {
            return std::pair(a, b);
          }
        }
      }
      return std::nullopt;
    }();
    if (!ends) return std::nullopt;
    for (; i < ends->first; ++i) {
      if (from[i] != 1) groups.back().from.push_back(i);
    }
    for (; j < ends->second; ++j) groups.back().to.push_back(j);
    groups.emplace_back();
  }
  return groups;
}

class Sinker {
 public:
  explicit Sinker(ir::Function& function) : function_(function) {}

  void Visit(ir::Region& region) {
    std::vector<Node> nodes;
    Builder builder(function_, nodes);
    for (Node& node : region.nodes) {
      const bool is_view =
          node.op == Op::kCast || node.kind() == OpKind::kMovement;
      if (node.op == Op::kWeight ||
          (is_view && weights_.contains(node.operands[0]))) {
        weights_.insert(node.result());
      }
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
    if (node.op == Op::kReshape) return SinkReshape(node, builder);
    const auto first = std::ranges::find_if(
        node.operands, [&](Value v) { return permuted_.contains(v); });
    if (first == node.operands.end() || ir::IsAppend(function_, node))
      return std::nullopt;
    const Permuted operand = permuted_[*first];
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

  std::optional<Permuted> SinkReshape(const Node& node, Builder& builder) {
    const Value operand = node.operands[0];
    if (permuted_.contains(operand)) {
      const Permuted found = permuted_[operand];
      if (auto squeezed = SinkSqueeze(node, found, builder)) return squeezed;
      // Products know their weights by the views that lead to them.
      if (weights_.contains(operand)) return std::nullopt;
      return SinkGroups(node, found.order, builder);
    }
    // Nearest upsampling merges an axis with its repeats.
    const std::optional<Value> small =
        repeated_.contains(operand) ? repeated_[operand] : std::nullopt;
    if (!small || !permuted_.contains(*small)) return std::nullopt;
    return SinkGroups(node, permuted_[*small].order, builder);
  }

  // A reshape that leaves the source's innermost axis, such as the channels,
  // out of what it merges.
  std::optional<Permuted> SinkGroups(const Node& node, const Order& order,
                                     Builder& builder) {
    const Shape from = ShapeOf(node.operands[0]);
    const Shape to = ShapeOf(node.result());
    std::optional<std::vector<Group>> groups = GroupsOf(from, to);
    if (!groups) return std::nullopt;
    const Group trailing = groups->back();
    groups->pop_back();
    const int innermost = Inverse(order).back();
    const auto channels =
        std::ranges::find(*groups, Order{innermost}, &Group::from);
    if (channels == groups->end() || channels + 1 == groups->end())
      return std::nullopt;
    std::ranges::stable_sort(
        *groups, {}, [&](const Group& group) { return order[group.from[0]]; });
    groups->insert(groups->end() - 1, trailing);
    Order source_axes;
    Order result_axes;
    for (int axis = 0; axis < std::ssize(from); ++axis) {
      if (from[axis] == 1) source_axes.push_back(order[axis]);
    }
    for (const Group& group : *groups) {
      for (const int axis : group.from) source_axes.push_back(order[axis]);
      result_axes.insert(result_axes.end(), group.to.begin(), group.to.end());
    }
    const Value source = Unpermute(node.operands[0], order, builder);
    const Order result_order = Inverse(result_axes);
    return Permuted{builder.Reshape(builder.Permute(source, source_axes),
                                    Unpermuted(to, result_order)),
                    result_order};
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
  std::unordered_set<Value> weights_;  // And their views and casts.
  // Broadcasts with their operands, and fills: any order suits them.
  std::unordered_map<Value, std::optional<Value>> repeated_;
};

}  // namespace

void SinkPermutes(ir::Module& module) {
  for (ir::Function& function : module.functions)
    Sinker(function).Visit(function.body);
}

}  // namespace ingot::passes
