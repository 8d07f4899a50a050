#include "compiler/passes/chunk_projections.h"

#include <algorithm>
#include <map>

#include "compiler/ir/late_symbols.h"
#include "compiler/ir/substitution.h"

namespace ingot::passes {
namespace {

using ir::Builder;
using ir::Node;
using ir::Op;
using ir::Region;
using ir::Shape;
using ir::Size;
using ir::Value;

// Enough to keep a product efficient on several threads.
constexpr int64_t kRowsPerChunk = 1024;

// The nodes before a loop in its region, and how often each value is used.
struct Surroundings {
  std::map<Value, Node> definitions;
  std::vector<int> uses;
};

void Substitute(const ir::Substitution& bind, Region& region,
                ir::Function& function) {
  for (const Value value : region.parameters)
    function.types[value] = bind(function.types[value]);
  for (Node& node : region.nodes) {
    for (Size& size : node.sizes) size = bind(size);
    for (const Value value : node.results)
      function.types[value] = bind(function.types[value]);
    for (Region& inner : node.regions) Substitute(bind, inner, function);
  }
}

class Chunker {
 public:
  Chunker(ir::Function& function, const Surroundings& around, Node& loop)
      : function_(function),
        around_(around),
        loop_(loop),
        body_(loop.regions[0]),
        index_(*body_.index) {}

  void Run() {
    for (Node& node : body_.nodes) {
      // An inner loop's index would keep a stale extent.
      if (HasLoop(node)) return;
      if (IsStepSlice(node) && Reaches(node.operands[0], node.Literal(0), 0)) {
        slices_.push_back(&node);
        ++uses_[node.operands[0]];
      }
    }
    const bool is_private = std::ranges::all_of(uses_, [&](const auto& entry) {
      return around_.uses[entry.first] == entry.second;
    });
    if (slices_.empty() || !is_private) return;
    const Size steps =
        ir::Max(ir::FloorDiv(kRowsPerChunk, ir::Max(rows_per_step_, 1)), 1);
    if (!ir::ProvablyAtMost(loop_.sizes[0], steps)) Cut(steps);
  }

 private:
  static bool HasLoop(const Node& node) {
    return node.op == Op::kLoop ||
           std::ranges::any_of(node.regions, [](const Region& region) {
             return std::ranges::any_of(region.nodes, HasLoop);
           });
  }

  const Shape& ShapeOf(Value value) const {
    return function_.types[value].shape;
  }
  bool IsFixed(const Size& size) const {
    return !ir::ContainsVariable(size, index_.AsAtom()->id);
  }

  bool IsStepSlice(const Node& node) const {
    return node.op == Op::kSlice &&
           ShapeOf(node.result())[node.Literal(0)] == 1 &&
           (IsFixed(node.sizes[1] - index_) || IsFixed(node.sizes[1] + index_));
  }

  // The axis of operand `i` from which the result's `axis` comes.
  std::optional<int> SourceAxis(const Node& node, size_t i, int axis) const {
    const Shape& source = ShapeOf(node.operands[i]);
    const Shape& result = ShapeOf(node.result());
    if (node.kind() == ir::OpKind::kElementwise) return axis;
    if (node.op == Op::kPermute) return node.Literal(axis);
    if (node.op == Op::kSlice && node.sizes[0] != axis) return axis;
    if (node.op == Op::kReshape && axis < std::ssize(source) &&
        std::equal(result.begin(), result.begin() + axis + 1, source.begin())) {
      return axis;
    }
    return std::nullopt;
  }

  // Whether the value comes from a product's rows, by nodes that keep the axis.
  bool Reaches(Value value, int axis, int depth) {
    constexpr int kMostNodes = 8;
    const auto found = around_.definitions.find(value);
    if (found == around_.definitions.end() || depth > kMostNodes) return false;
    if (const auto known = axes_.find(value); known != axes_.end())
      return known->second == axis;
    const Node& node = found->second;
    bool reaches = false;
    if (node.op == Op::kMatmul) {
      Shape rows = ShapeOf(value);
      reaches =
          ShapeOf(node.operands[1]).size() == 2 && axis + 1 < std::ssize(rows);
      rows[axis] = rows.back() = 1;
      if (reaches) rows_per_step_ = ir::Product(rows);
    }
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const std::optional<int> source = SourceAxis(node, i, axis);
      if (!source || !Reaches(node.operands[i], *source, depth + 1)) continue;
      ++uses_[node.operands[i]];
      reaches = true;
    }
    if (reaches) axes_[value] = axis;
    return reaches;
  }

  // `count` slices of the value from `start`, computing no more than those.
  Value Part(Value value, int axis, const Size& start, const Size& count,
             Builder& builder) {
    if (!axes_.contains(value) || axes_[value] != axis)
      return builder.Slice(value, axis, start, count);
    if (const auto known = parts_.find({value, start}); known != parts_.end())
      return known->second;
    const Node& node = around_.definitions.at(value);
    std::vector<Value> operands = node.operands;
    for (size_t i = 0; i < (node.op == Op::kMatmul ? 1 : operands.size());
         ++i) {
      operands[i] = Part(operands[i], SourceAxis(node, i, axis).value_or(axis),
                         start, count, builder);
    }
    ir::Type type = builder.TypeOf(value);
    type.shape[axis] = count;
    const Value part = builder.Add(node.op, operands, type, node.sizes);
    builder.SetLastOrigin(node.origin);
    return parts_[{value, start}] = part;
  }

  void Cut(const Size& steps) {
    const Size total = loop_.sizes[0];
    const Size chunks = ir::FloorDiv(total + steps - 1, steps);
    Region outer{.index = Size::Index(function_.next_symbol++, chunks)};
    const Size first = *outer.index * steps;
    const Size count = ir::Min(steps, total - first);
    const Size step = Size::Index(function_.next_symbol++, count);
    Builder builder(function_, outer.nodes);
    for (Node* slice : slices_) {
      Size& position = slice->sizes[1];
      const bool ascends = IsFixed(position - index_);
      const Size start = ascends ? position - index_ + first
                                 : position + index_ - first - count + 1;
      slice->operands[0] =
          Part(slice->operands[0], slice->Literal(0), start, count, builder);
      position = ascends ? step : count - 1 - step;
    }
    ir::Substitution bind;
    bind.Bind(index_, first + step);
    Substitute(bind, body_, function_);
    body_.index = step;
    Node inner{
        .op = Op::kLoop, .sizes = {count}, .regions = std::move(loop_.regions)};
    for (const Value result : loop_.results) {
      outer.parameters.push_back(function_.NewValue(builder.TypeOf(result)));
      outer.results.push_back(function_.NewValue(builder.TypeOf(result)));
    }
    inner.operands = outer.parameters;
    inner.results = outer.results;
    outer.nodes.push_back(std::move(inner));
    loop_.sizes = {chunks};
    loop_.regions = {std::move(outer)};
  }

  ir::Function& function_;
  const Surroundings& around_;
  Node& loop_;
  Region& body_;
  Size index_;
  std::vector<Node*> slices_;
  // Of the values between the products and the loop.
  std::map<Value, int> axes_;
  std::map<Value, int> uses_;  // Of those, by each other and by `slices_`.
  std::map<std::pair<Value, Size>, Value> parts_;
  Size rows_per_step_;
};

}  // namespace

void ChunkProjections(ir::Module& module) {
  for (ir::Function& function : module.functions) {
    Surroundings around{.uses = std::vector<int>(function.types.size())};
    const auto count_use = [&](Value value) { ++around.uses[value]; };
    for (const Node& node : function.body.nodes)
      ir::ForEachUse(node, count_use);
    std::ranges::for_each(function.body.results, count_use);
    ir::ForEachRegion(function.body, [&](Region& region) {
      if (std::ranges::count(region.nodes, Op::kLoop, &Node::op) == 0) return;
      around.definitions.clear();
      for (Node& node : region.nodes) {
        if (node.op == Op::kLoop && !ir::BindsAtAnyDepth(node))
          Chunker(function, around, node).Run();
        if (node.Has(ir::kPure)) around.definitions[node.result()] = node;
      }
    });
  }
}

}  // namespace ingot::passes
