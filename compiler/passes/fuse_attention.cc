#include "compiler/passes/fuse_attention.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <unordered_map>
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
using ir::Size;
using ir::Value;

// Queries lie across the lanes of a vector.
constexpr int64_t kTooFewQueries = 11;
constexpr int kMostSteps = 12;

// What the softmax reads.
struct Scores {
  const Node* product = nullptr;
  double scale = 1;
  std::vector<Value> biases;
  const Node* mask = nullptr;  // A `select` between the scores and a number.
};

class Fuser {
 public:
  Fuser(ir::Function& function, int64_t widest)
      : function_(function), operands_(function), widest_(widest) {
    ir::ForEachRegion(function.body, [&](const ir::Region& region) {
      for (const Value result : region.results) ++uses_[result];
      for (const Node& node : region.nodes) {
        for (const Value operand : node.operands) ++uses_[operand];
      }
    });
    // In a loop, the products may be part of one kernel for all the steps.
    for (const Node& node : function.body.nodes) {
      if (node.regions.empty() && node.results.size() == 1)
        definitions_.Add(node);
    }
  }

  bool Rewrite(const Node& mixing, ir::Builder& builder) const {
    if (mixing.op != Op::kMatmul ||
        definitions_.Find(mixing.result()) == nullptr)
      return false;
    const std::optional<Value> logits = SoftmaxOf(mixing.operands[0]);
    if (!logits) return false;
    const std::optional<Scores> scores = ScoresOf(*logits, 2, kMostSteps);
    if (!scores || !Suits(*scores->product, mixing)) return false;

    const Shape all = ShapeOf(scores->product->result());
    const auto matrix = all.end() - 2;
    const Size heads = all.size() > 3 ? matrix[-1] : 1;
    const Size batch = ir::Product({all.begin(), matrix - (all.size() > 3)});
    const auto by_head = [&](Value value) {
      const Shape shape = ShapeOf(value);
      return Array(builder, value)
          .Reshape({batch, heads, shape.end()[-2], shape.back()});
    };
    const Array q = by_head(scores->product->operands[0]).Permute({0, 2, 1, 3});
    const Array k = by_head(scores->product->operands[1]).Permute({0, 3, 1, 2});
    const Array v = by_head(mixing.operands[1]).Permute({0, 2, 1, 3});
    std::vector<Value> operands = {q.value(), k.value(), v.value()};
    std::optional<Array> bias;
    if (scores->mask != nullptr)
      bias = by_head(Replacements(*scores->mask, builder));
    for (const Value each : scores->biases)
      bias = bias ? *bias + by_head(each) : by_head(each);
    if (bias) operands.push_back(bias->value());
    const Value mixed =
        builder.Add(Op::kAttention, operands,
                    {DType::kF32, {batch, matrix[0], heads, v.shape()[3]}},
                    {scores->mask != nullptr ? ir::kSoftmaxOfReplaced
                                             : ir::kSoftmaxOfBiased},
                    ir::NumberText(scores->scale));
    Array(builder, mixed)
        .Permute({0, 2, 1, 3})
        .Reshape(ShapeOf(mixing.result()));
    return true;
  }

 private:
  Shape ShapeOf(Value value) const { return function_.types[value].shape; }

  std::optional<double> NumberOf(Value value) const {
    const Node* fill = definitions_.Find(value, Op::kFill);
    return fill != nullptr ? ir::ParseNumber(fill->text) : std::nullopt;
  }

  // Only the axes of the batch may change.
  const Node* Regrouping(Value value) const {
    const Node* reshape = definitions_.Find(value, Op::kReshape);
    if (reshape == nullptr) return nullptr;
    const Shape from = ShapeOf(reshape->operands[0]);
    const Shape to = ShapeOf(value);
    return from.size() >= 2 && to.size() >= 2 &&
                   std::equal(from.end() - 2, from.end(), to.end() - 2)
               ? reshape
               : nullptr;
  }

  bool ReducesRows(Value value, Op op, Value source) const {
    const Node* reduction = definitions_.Find(value, op);
    return reduction != nullptr && reduction->operands[0] == source &&
           reduction->sizes ==
               std::vector<Size>{std::ssize(ShapeOf(source)) - 1};
  }

  // The `x` of `softmax(x)`, as capture lowers that.
  std::optional<Value> SoftmaxOf(Value weights) const {
    while (uses_.at(weights) == 1 && Regrouping(weights) != nullptr)
      weights = Regrouping(weights)->operands[0];
    const Node* scaled = definitions_.Find(weights, Op::kMul);
    if (scaled == nullptr || uses_.at(weights) != 1) return std::nullopt;
    const Node* exp = definitions_.Find(scaled->operands[0], Op::kExp);
    const Node* factors =
        definitions_.Find(scaled->operands[1], Op::kBroadcast);
    if (exp == nullptr || factors == nullptr || uses_.at(exp->result()) != 2)
      return std::nullopt;
    const Node* inverse = definitions_.Find(factors->operands[0], Op::kDiv);
    const Node* shifted = definitions_.Find(exp->operands[0], Op::kSub);
    if (inverse == nullptr || shifted == nullptr ||
        NumberOf(inverse->operands[0]) != 1 ||
        !ReducesRows(inverse->operands[1], Op::kSum, exp->result())) {
      return std::nullopt;
    }
    const Node* largest =
        definitions_.Find(shifted->operands[1], Op::kBroadcast);
    if (largest == nullptr ||
        !ReducesRows(largest->operands[0], Op::kAmax, shifted->operands[0]))
      return std::nullopt;
    return shifted->operands[0];
  }

  std::optional<Scores> ScoresOf(Value value, int uses, int steps) const {
    const Node* found = definitions_.Find(value);
    if (steps == 0 || found == nullptr || uses_.at(value) != uses)
      return std::nullopt;
    const Node& node = *found;
    if (node.op == Op::kMatmul) return Scores{.product = &node};
    if (Regrouping(value) != nullptr)
      return ScoresOf(node.operands[0], 1, steps - 1);
    if (node.op != Op::kAdd && node.op != Op::kMul && node.op != Op::kDiv &&
        node.op != Op::kSelect)
      return std::nullopt;
    const size_t first = node.op == Op::kSelect ? 1 : 0;
    for (size_t side = 0; side < (node.op == Op::kDiv ? 1 : 2); ++side) {
      std::optional<Scores> scores =
          ScoresOf(node.operands[first + side], 1, steps - 1);
      if (scores && Extend(*scores, node, node.operands[first + 1 - side]))
        return scores;
    }
    return std::nullopt;
  }

  // The kernel scales once, and then either adds or replaces.
  bool Extend(Scores& scores, const Node& node, Value other) const {
    if (scores.mask != nullptr) return false;
    if (node.op == Op::kAdd) {
      scores.biases.push_back(other);
      return true;
    }
    const auto number = static_cast<float>(NumberOf(other).value_or(0));
    if (!scores.biases.empty() || number == 0 || std::isnan(number))
      return false;
    if (node.op == Op::kSelect) {
      scores.mask = &node;
      return true;
    }
    if (scores.scale != 1) return false;
    scores.scale = node.op == Op::kMul ? number : 1.0 / number;
    return std::isnormal(static_cast<float>(scores.scale));
  }

  bool Suits(const Node& scoring, const Node& mixing) const {
    for (const Node* product : {&scoring, &mixing}) {
      const ir::Type& right = function_.types[product->operands[1]];
      if (right.dtype != DType::kF32 ||
          right.rank() != function_.types[product->operands[0]].rank() ||
          operands_.IsStored(product->operands[1]) ||
          operands_.IsNarrow(product->operands[1])) {
        return false;
      }
    }
    const Shape q = ShapeOf(scoring.operands[0]);
    const auto fits = [&](const Size& width) {
      return ir::ProvablyAtMost(1, width) && ir::ProvablyAtMost(width, widest_);
    };
    return !ir::ProvablyAtMost(q.end()[-2], kTooFewQueries) && fits(q.back()) &&
           fits(ShapeOf(mixing.result()).back());
  }

  // The mask's number where it replaces a score, and else 0.
  Value Replacements(const Node& select, ir::Builder& builder) const {
    const Node* broadcast =
        definitions_.Find(select.operands[0], Op::kBroadcast);
    const Array mask(builder, broadcast != nullptr ? broadcast->operands[0]
                                                   : select.operands[0]);
    const auto side = [&](int operand) {
      const Node* fill = definitions_.Find(select.operands[operand], Op::kFill);
      return Array(builder, builder.Fill({DType::kF32, mask.shape()},
                                         fill != nullptr ? fill->text : "0"));
    };
    const Array yes = side(1);
    return mask.Select(yes, side(2))
        .Broadcast(ShapeOf(select.result()))
        .value();
  }

  const ir::Function& function_;
  const Operands operands_;
  const int64_t widest_;
  Definitions definitions_;
  std::unordered_map<Value, int> uses_;
};

}  // namespace

void FuseAttention(ir::Module& module, const Target& target) {
  for (ir::Function& function : module.functions) {
    const Fuser fuser(function, target.WidestHead());
    ExpandNodes(function, [&](const Node& node, ir::Builder& builder) {
      return fuser.Rewrite(node, builder);
    });
  }
}

}  // namespace ingot::passes
