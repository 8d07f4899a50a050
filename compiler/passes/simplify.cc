#include "compiler/passes/simplify.h"

#include <algorithm>
#include <deque>
#include <numeric>
#include <set>
#include <unordered_map>
#include <utility>

#include "compiler/ir/type_rules.h"
#include "runtime/format/quantization.h"

namespace ingot::passes {
namespace {

using ir::Node;
using ir::Op;
using ir::OpKind;
using ir::Region;
using ir::Shape;
using ir::Size;
using ir::Type;
using ir::Value;

// A single-result node without its result: what makes two nodes equal.
struct Expression {
  Op op;
  std::vector<Value> operands;
  DType dtype;
  Shape shape;
  std::vector<Size> sizes;
  std::string text;

  Type type() const { return {dtype, shape}; }
  friend bool operator==(const Expression&, const Expression&) = default;
};

struct ExpressionHash {
  size_t operator()(const Expression& e) const {
    size_t hash = std::hash<std::string>()(e.text) + static_cast<size_t>(e.op);
    const auto mix = [&](int64_t number) { hash = hash * 1000003 + number; };
    for (const Value operand : e.operands) mix(operand);
    for (const Size& size : e.sizes) mix(size.constant());
    for (const Size& size : e.shape) mix(size.constant());
    return hash;
  }
};

class Simplifier {
 public:
  explicit Simplifier(ir::Function& function)
      : function_(function), replacements_(function.types.size()) {
    std::iota(replacements_.begin(), replacements_.end(), 0);
  }

  void SimplifyRegion(Region& region) {
    std::vector<Node> nodes;
    std::vector<Node>* const outer_nodes = std::exchange(nodes_, &nodes);
    const size_t outer_count = visible_.size();
    ++depth_;
    Append(region);
    --depth_;
    region.nodes = std::move(nodes);
    for (; visible_.size() > outer_count; visible_.pop_back()) {
      known_.erase(*definitions_[visible_.back()]);
    }
    nodes_ = outer_nodes;
  }

 private:
  void Replace(std::vector<Value>& values) const {
    for (Value& value : values) value = replacements_[value];
  }

  void Forward(const std::vector<Value>& from, const std::vector<Value>& to) {
    for (size_t i = 0; i < from.size(); ++i) replacements_[from[i]] = to[i];
  }

  void Append(Region& region) {
    for (Node& node : region.nodes) {
      Replace(node.operands);
      origin_ = node.origin;
      if (node.Has(ir::kPure)) {
        const Type type = function_.types[node.result()];
        replacements_[node.result()] =
            Make({node.op, node.operands, type.dtype, type.shape, node.sizes,
                  node.text});
      } else if (!FoldControl(node)) {
        for (Region& inner : node.regions) SimplifyRegion(inner);
        nodes_->push_back(std::move(node));
      }
    }
    Replace(region.results);
  }

  bool FoldControl(Node& node) {
    if (node.op == Op::kCheck) {
      const Value ok = node.operands[0];
      if (IsFill(ok, 1) || checked_.contains(ok)) return true;
      if (depth_ == 1) checked_.insert(ok);
      return false;
    }
    if (node.sizes.empty() || !node.binds.empty()) return false;
    if (node.op == Op::kLoop && ir::RangeOf(node.sizes[0]).high <= 0) {
      Forward(node.results, node.operands);
      return true;
    }
    if (node.op != Op::kIf || !node.sizes[0].is_constant()) return false;
    Region& taken = node.regions[node.sizes[0] == 0 ? 1 : 0];
    Append(taken);
    Forward(node.results, taken.results);
    return true;
  }

  Value Make(Expression e) {
    if (const std::optional<Value> folded = Fold(e)) return *folded;
    if (const auto found = known_.find(e); found != known_.end()) {
      return found->second;
    }
    const Value value = ir::Builder(function_, *nodes_)
                            .Add(e.op, e.operands, e.type(), e.sizes, e.text);
    nodes_->back().origin = origin_;
    known_.emplace(e, value);
    definitions_.resize(value + 1);
    definitions_[value] = &expressions_.emplace_back(std::move(e));
    visible_.push_back(value);
    return value;
  }

  const Expression* DefinedBy(Value value, Op op) const {
    if (value >= std::ssize(definitions_)) return nullptr;
    const Expression* definition = definitions_[value];
    return definition != nullptr && definition->op == op ? definition : nullptr;
  }

  bool IsFill(Value value, double number) const {
    const Expression* fill = DefinedBy(value, Op::kFill);
    return fill != nullptr && ir::ParseNumber(fill->text) == number;
  }

  Value Fill(const Type& type, const std::string& text) {
    return Make({Op::kFill, {}, type.dtype, type.shape, {}, text});
  }

  Type TypeOf(Value value) const { return function_.types[value]; }

  // May also rewrite `e` in place.
  std::optional<Value> Fold(Expression& e) {
    if (e.op == Op::kFill) return std::nullopt;
    if (std::ranges::count(e.shape, Size(0)) > 0) return Fill(e.type(), "0");
    if (e.op == Op::kSize && e.sizes[0].is_constant()) {
      return Fill(e.type(), std::to_string(e.sizes[0].constant()));
    }
    switch (ir::Info(e.op).kind) {
      case OpKind::kMovement:
        return FoldMovement(e);
      case OpKind::kElementwise:
        return FoldElementwise(e);
      case OpKind::kOther:
        return FoldOther(e);
      default:
        return std::nullopt;
    }
  }

  std::optional<Value> FoldMovement(Expression& e) {
    if (const Expression* fill = DefinedBy(e.operands[0], Op::kFill)) {
      return Fill(e.type(), fill->text);
    }
    const Expression* inner = DefinedBy(e.operands[0], e.op);
    if (inner != nullptr && ir::Has(e.op, ir::kComposes)) {
      for (Size& axis : e.sizes) axis = inner->sizes[axis.constant()];
      e.operands = inner->operands;
    }
    if (TypeOf(e.operands[0]).shape == e.shape && KeepsOrder(e)) {
      return e.operands[0];
    }
    if (e.op == Op::kSlice) return SliceBeforeDequantizing(e);
    return e.op == Op::kPermute ? PermuteBeforeSlicing(e) : std::nullopt;
  }

  // Keeps a part of a quantised matrix in the form that products read.
  std::optional<Value> SliceBeforeDequantizing(const Expression& e) {
    const Expression* whole = DefinedBy(e.operands[0], Op::kDequantize);
    if (whole == nullptr) return std::nullopt;
    Expression part = *whole;
    part.shape = e.shape;
    const auto axis = static_cast<int>(e.sizes[0].constant());
    const auto cut = [&](Value& operand, const Size& start, const Size& count) {
      Type type = TypeOf(operand);
      type.shape[axis] = count;
      operand = Make({Op::kSlice,
                      {operand},
                      type.dtype,
                      type.shape,
                      {axis, start, e.sizes[2]}});
    };
    Value& codes = part.operands[0];
    Value& scales = part.operands[1];
    const Size& start = e.sizes[1];
    if (axis == 1 || TypeOf(codes).dtype == DType::kI8) {
      cut(codes, start, e.shape[axis]);
      if (axis == 1) cut(scales, start, e.shape[axis]);
    } else if (e.sizes[2] == 1 && ir::Mod(start, format::kInt4Group) == 0) {
      constexpr int64_t kWords = format::kInt4Group / format::kInt4Word;
      const Size first = ir::FloorDiv(start, format::kInt4Group);
      const Size groups = ir::CeilDiv(e.shape[0], format::kInt4Group);
      cut(codes, first * kWords, groups * kWords);
      cut(scales, first, groups);
    } else {
      return std::nullopt;
    }
    return Make(std::move(part));
  }

  static bool KeepsOrder(const Expression& e) {
    if (e.op == Op::kPermute) return std::ranges::is_sorted(e.sizes);
    if (e.op == Op::kSlice) return e.sizes[1] == 0 && e.sizes[2] == 1;
    return e.op == Op::kReshape || e.op == Op::kBroadcast;
  }

  // Lets two permutations around a slice meet.
  std::optional<Value> PermuteBeforeSlicing(const Expression& e) {
    const Expression* slice = DefinedBy(e.operands[0], Op::kSlice);
    if (slice == nullptr ||
        DefinedBy(slice->operands[0], Op::kPermute) == nullptr) {
      return std::nullopt;
    }
    const int64_t axis =
        std::ranges::find(e.sizes, slice->sizes[0]) - e.sizes.begin();
    Expression whole = e;
    whole.operands = slice->operands;
    whole.shape[axis] =
        TypeOf(slice->operands[0]).shape[slice->sizes[0].constant()];
    return Make({Op::kSlice,
                 {Make(whole)},
                 e.dtype,
                 e.shape,
                 {axis, slice->sizes[1], slice->sizes[2]}});
  }

  std::optional<Value> FoldElementwise(const Expression& e) {
    const Value first = e.operands.front();
    const Value last = e.operands.back();
    const bool is_bool = e.dtype == DType::kBool;
    const bool one_is_neutral =
        e.op == Op::kMul || (e.op == Op::kAnd && is_bool);
    if (e.op == Op::kCast && TypeOf(first).dtype == e.dtype) return first;
    if (one_is_neutral && IsFill(first, 1)) return last;
    if ((one_is_neutral || e.op == Op::kDiv) && IsFill(last, 1)) return first;
    // Adding a floating zero is no identity: it changes -0.
    if (e.op == Op::kAdd && ir::TypeSetOf(e.dtype) == ir::kIntegers &&
        IsFill(last, 0)) {
      return first;
    }
    if (e.op == Op::kSelect && IsFill(first, 1)) return e.operands[1];
    if (e.op == Op::kSelect && IsFill(first, 0)) return last;
    if (e.op == Op::kLe && IsFill(first, 0) && IsPosition(last)) {
      return Fill(e.type(), "1");
    }
    if (e.op == Op::kLt && IsFill(last, 0) && IsPosition(first)) {
      return Fill(e.type(), "0");
    }
    return BroadcastAfterwards(e);
  }

  bool IsPosition(Value value) const {
    for (const Op view : {Op::kBroadcast, Op::kReshape}) {
      if (const Expression* e = DefinedBy(value, view)) value = e->operands[0];
    }
    return DefinedBy(value, Op::kIota) != nullptr;
  }

  // Computes once along the axes that every operand only repeats.
  std::optional<Value> BroadcastAfterwards(const Expression& e) {
    Expression small = e;
    small.shape.assign(e.shape.size(), 1);
    for (const Value operand : e.operands) {
      if (DefinedBy(operand, Op::kFill) != nullptr) continue;
      const Expression* broadcast = DefinedBy(operand, Op::kBroadcast);
      if (broadcast == nullptr) return std::nullopt;
      const Shape source = TypeOf(broadcast->operands[0]).shape;
      for (size_t i = 0; i < source.size(); ++i) {
        if (source[i] != 1) small.shape[i] = e.shape[i];
      }
    }
    if (small.shape == e.shape) return std::nullopt;
    for (Value& operand : small.operands) {
      Expression shrunk = *definitions_[operand];
      shrunk.shape = small.shape;
      operand = Make(std::move(shrunk));
    }
    return Make({Op::kBroadcast, {Make(std::move(small))}, e.dtype, e.shape});
  }

  std::optional<Value> FoldOther(Expression& e) {
    if (e.op == Op::kPanels) {
      const std::optional<Value> stored = StoredPanels(e);
      return stored ? stored : RepeatedPanels(e);
    }
    if (e.op == Op::kUpdate && TypeOf(e.operands[1]).shape == e.shape &&
        e.sizes[1] == 0 && e.sizes[2] == 1) {
      return e.operands[1];
    }
    if (e.op != Op::kConcat) return std::nullopt;
    std::erase_if(e.operands, [&](Value operand) {
      return TypeOf(operand).shape[e.sizes[0].constant()] == 0;
    });
    if (e.operands.empty()) return Fill(e.type(), "0");
    if (e.operands.size() == 1) return e.operands[0];
    return RejoinedSource(e);
  }

  // The tensor that a concatenation's operands were split from, in this order.
  std::optional<Value> RejoinedSource(const Expression& e) const {
    const Size& axis = e.sizes[0];
    std::optional<Value> source;
    Size start = 0;
    for (const Value operand : e.operands) {
      const Expression* slice = DefinedBy(operand, Op::kSlice);
      if (slice == nullptr ||
          slice->sizes != std::vector<Size>{axis, start, 1} ||
          source.value_or(slice->operands[0]) != slice->operands[0]) {
        return std::nullopt;
      }
      source = slice->operands[0];
      start = start + slice->shape[axis.constant()];
    }
    return source && TypeOf(*source).shape == e.shape ? source : std::nullopt;
  }

  // A matrix that a whole batch shares is packed once.
  std::optional<Value> RepeatedPanels(const Expression& e) {
    const Expression* broadcast = DefinedBy(e.operands[0], Op::kBroadcast);
    if (broadcast == nullptr) return std::nullopt;
    const Shape source = TypeOf(broadcast->operands[0]).shape;
    if (!std::equal(source.end() - 2, source.end(),
                    broadcast->shape.end() - 2)) {
      return std::nullopt;
    }
    const Value once = Make(
        {Op::kPanels, broadcast->operands, e.dtype, ir::PanelShape(source)});
    return Make({Op::kBroadcast, {once}, e.dtype, e.shape});
  }

  // Finds a matrix's panels, or a run of its rows or columns, in a weight.
  std::optional<Value> StoredPanels(const Expression& e) {
    const Expression* slice = DefinedBy(e.operands[0], Op::kSlice);
    const Expression* unpanels =
        DefinedBy((slice != nullptr ? slice : &e)->operands[0], Op::kUnpanels);
    if (unpanels == nullptr) return std::nullopt;
    if (slice == nullptr) return unpanels->operands[0];
    const Size& start = slice->sizes[1];
    const bool of_rows = slice->sizes[0] == 0;
    if (slice->sizes[2] != 1 ||
        (!of_rows && ir::Mod(start, format::kPanelWidth) != 0)) {
      return std::nullopt;
    }
    return Make(
        {Op::kSlice,
         unpanels->operands,
         e.dtype,
         e.shape,
         {of_rows ? 1 : 0,
          of_rows ? start : ir::FloorDiv(start, format::kPanelWidth), 1}});
  }

  ir::Function& function_;
  std::vector<Value> replacements_;
  std::vector<Node>* nodes_ = nullptr;
  std::deque<Expression> expressions_;
  std::vector<const Expression*> definitions_;
  std::unordered_map<Expression, Value, ExpressionHash> known_;
  std::vector<Value> visible_;  // The values of known_, oldest first.
  std::set<Value> checked_;     // By a `check` that always runs.
  int depth_ = 0;
  int32_t origin_ = 0;  // Of the node that is being simplified.
};

}  // namespace

void Simplify(ir::Module& module) {
  for (ir::Function& function : module.functions) {
    Simplifier(function).SimplifyRegion(function.body);
  }
}

}  // namespace ingot::passes
