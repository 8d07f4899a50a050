#include "compiler/passes/bound_attention.h"

#include <limits>
#include <optional>
#include <vector>

#include "compiler/ir/array.h"
#include "compiler/ir/type_rules.h"
#include "compiler/passes/definitions.h"
#include "compiler/passes/operands.h"
#include "compiler/passes/rewrite.h"

namespace ingot::passes {
namespace {

using ir::Array;
using ir::Node;
using ir::Op;
using ir::Shape;
using ir::Value;

constexpr int kKeyAxis = 3;
// A key whose bias is this far below another's gets a weight of exactly 0.
constexpr double kHidingGap = 1e30;

// Along the axes of the bias. They have size 1 where it does not vary.
struct Bound {
  Value ends;
  bool replaces_bias = false;
};

class Bounder {
 public:
  Bounder(ir::Function& function, const Target& target)
      : function_(function), target_(target) {
    ir::ForEachRegion(function.body, [&](const ir::Region& region) {
      for (const Node& node : region.nodes) {
        if (node.regions.empty() && node.results.size() == 1)
          definitions_.Add(node);
      }
    });
  }

  bool Rewrite(const Node& node, ir::Builder& builder) const {
    if (node.op != Op::kAttention) return false;
    const std::optional<Value> bias = AttentionBias(function_, node);
    if (!bias || !IsCache(node.operands[1])) return false;
    const Shape shape = builder.TypeOf(*bias).shape;
    const Value mask = BeneathBroadcasts(*bias);
    if (builder.TypeOf(mask).shape[kKeyAxis] != shape[kKeyAxis]) return false;

    const std::optional<Bound> known = FromComparison(mask, builder);
    const Bound bound = known ? *known : FromValues({builder, mask});
    const Array ends(builder, bound.ends);
    std::vector<Value> operands = node.operands;
    if (target_.EndsEachQuery()) {
      if (bound.replaces_bias) operands.pop_back();
      operands.push_back(ends.Reduce(Op::kAmax, {1})
                             .Broadcast({shape[0], 1, shape[2], 1})
                             .Reshape({shape[0], shape[2]})
                             .value());
    } else {
      operands.push_back(ends.Reduce(Op::kAmax, {0, 1, 2}).Reshape({}).value());
    }
    builder.Add(Op::kAttention, operands, builder.TypeOf(node.result()),
                node.sizes, node.text);
    return true;
  }

 private:
  Value BeneathBroadcasts(Value value) const {
    while (const Node* broadcast = definitions_.Find(value, Op::kBroadcast))
      value = broadcast->operands[0];
    return value;
  }

  bool IsCache(Value value) const {
    while (const Node* node = definitions_.Find(value)) {
      if (node->op == Op::kState || node->Has(ir::kOverwrites)) return true;
      if (node->op != Op::kCast && node->kind() != ir::OpKind::kMovement) break;
      value = node->operands[0];
    }
    return false;
  }

  bool IsFill(Value value, double number) const {
    const Node* fill = definitions_.Find(value, Op::kFill);
    return fill != nullptr && ir::ParseNumber(fill->text) == number;
  }

  // Whether each element is its position along the keys.
  bool IsKeyPosition(Value value) const {
    const ir::Size keys = function_.types[value].shape[kKeyAxis];
    value = BeneathBroadcasts(value);
    const Node* reshape = definitions_.Find(value, Op::kReshape);
    return function_.types[value].shape == Shape{1, 1, 1, keys} &&
           reshape != nullptr &&
           definitions_.Find(reshape->operands[0], Op::kIota) != nullptr;
  }

  // For `position <= last` and `position < end`, alone or in a conjunction.
  std::optional<Bound> FromCondition(Value visible,
                                     ir::Builder& builder) const {
    const ir::Size keys = builder.TypeOf(visible).shape[kKeyAxis];
    visible = BeneathBroadcasts(visible);
    if (builder.TypeOf(visible).shape[kKeyAxis] != keys) return std::nullopt;
    if (const Node* both = definitions_.Find(visible, Op::kAnd)) {
      for (const Value part : both->operands) {
        // Deeper ones are left to FromValues, which needs no recursion.
        if (definitions_.Find(BeneathBroadcasts(part), Op::kAnd) != nullptr)
          continue;
        if (const auto bound = FromCondition(part, builder))
          return Bound{bound->ends};
      }
      return std::nullopt;
    }
    const Node* at_most = definitions_.Find(visible, Op::kLe);
    const Node* test = at_most ? at_most : definitions_.Find(visible, Op::kLt);
    if (test == nullptr || !IsKeyPosition(test->operands[0]))
      return std::nullopt;
    const Array limit(builder, BeneathBroadcasts(test->operands[1]));
    if (limit.shape()[kKeyAxis] != 1) return std::nullopt;
    // Clamped first, so that adding 1 cannot wrap.
    const Array inside = limit.Apply(Op::kMin, {limit.FilledWithSize(keys)});
    return Bound{(at_most ? inside + 1 : inside).value(),
                 /*replaces_bias=*/limit.shape()[1] == 1};
  }

  // The usual mask tells its ends with no pass over the keys.
  std::optional<Bound> FromComparison(Value bias, ir::Builder& builder) const {
    const Node* select = definitions_.Find(bias, Op::kSelect);
    if (select == nullptr || !IsFill(select->operands[1], 0) ||
        !IsFill(select->operands[2],
                -std::numeric_limits<double>::infinity())) {
      return std::nullopt;
    }
    return FromCondition(select->operands[0], builder);
  }

  // A NaN keeps its key, and so does a row that hides all keys alike.
  static Bound FromValues(const Array& bias) {
    const Array floor = bias.Reduce(Op::kAmax, {kKeyAxis}) + -kHidingGap;
    const Array ends = bias.Positions(kKeyAxis) + 1;
    return {ends.Unless(bias < floor.Broadcast(bias.shape()))
                .Reduce(Op::kAmax, {kKeyAxis})
                .value()};
  }

  const ir::Function& function_;
  const Target& target_;
  Definitions definitions_;
};

}  // namespace

void BoundAttention(ir::Module& module, const Target& target) {
  for (ir::Function& function : module.functions) {
    const Bounder bounder(function, target);
    ExpandNodes(function, [&](const Node& node, ir::Builder& builder) {
      return bounder.Rewrite(node, builder);
    });
  }
}

void AttendToHalves(ir::Module& module) {
  ExpandProducts(
      module, Op::kAttention,
      [](const Node& node, const Operands& operands, ir::Builder& builder) {
        const std::optional<DType> half = operands.CastFrom(node.operands[1]);
        if (!half || ir::TypeSetOf(*half) != ir::kStorageFloats ||
            operands.CastFrom(node.operands[2]) != half) {
          return false;
        }
        std::vector<Value> parts = node.operands;
        for (const int i : {1, 2})
          parts[i] = operands.Uncast(parts[i], builder);
        builder.Add(Op::kAttention, parts, builder.TypeOf(node.result()),
                    node.sizes, node.text);
        return true;
      });
}

}  // namespace ingot::passes
