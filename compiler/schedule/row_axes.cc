#include "compiler/schedule/row_axes.h"

#include <algorithm>
#include <ranges>

namespace ingot::schedule {
namespace {

using ir::Node;
using ir::Op;
using ir::OpKind;
using ir::Region;
using ir::Shape;
using ir::Size;
using ir::Value;

constexpr int kWhole = -1;

// Walks back from a loop's results, noting along which axis each value is read.
class Search {
 public:
  Search(const ir::Function& function, Size rows)
      : function_(function), rows_(std::move(rows)) {}

  std::optional<RowAxes> Run(const Node& loop) {
    if (!VisitLoop(loop)) return std::nullopt;
    std::erase_if(axes_,
                  [](const auto& entry) { return entry.second == kWhole; });
    return RowAxes{rows_, std::move(axes_)};
  }

 private:
  const Shape& ShapeOf(Value value) const {
    return function_.types[value].shape;
  }

  void Need(Value value, int axis) {
    const auto [known, is_new] = axes_.try_emplace(value, axis);
    if (known->second != axis) known->second = kWhole;
  }

  // How a result is read. If nothing says, any axis of the right size will do,
  // except the one along which `producer` fills it step by step.
  int AxisOf(Value result, const Node* producer) const {
    if (axes_.contains(result)) return axes_.at(result);
    const Shape& shape = ShapeOf(result);
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      const bool is_filled = producer != nullptr &&
                             producer->op == Op::kUpdate &&
                             producer->sizes[0] == axis;
      if (shape[axis] == rows_ && !is_filled) return axis;
    }
    return kWhole;
  }

  bool VisitLoop(const Node& loop) {
    const Region& body = loop.regions[0];
    std::vector<int> carried;
    for (size_t i = 0; i < loop.results.size(); ++i) {
      const auto producer = std::ranges::find(
          body.nodes, std::vector{body.results[i]}, &Node::results);
      carried.push_back(AxisOf(loop.results[i], producer == body.nodes.end()
                                                    ? nullptr
                                                    : &*producer));
      for (const Value value : {loop.results[i], loop.operands[i],
                                body.results[i], body.parameters[i]}) {
        Need(value, carried[i]);
      }
    }
    return VisitRegion(body) &&
           std::ranges::none_of(body.parameters, [&](Value value) {
             return axes_[value] == kWhole;
           });
  }

  bool VisitBranch(const Node& branch) {
    for (size_t i = 0; i < branch.results.size(); ++i) {
      const int axis = AxisOf(branch.results[i], nullptr);
      if (axis == kWhole) return false;
      Need(branch.results[i], axis);
      for (const Region& side : branch.regions) Need(side.results[i], axis);
    }
    return branch.operands.empty() && VisitRegion(branch.regions[0]) &&
           VisitRegion(branch.regions[1]);
  }

  bool VisitRegion(const Region& region) {
    return std::ranges::all_of(region.nodes | std::views::reverse,
                               [&](const Node& node) { return Visit(node); });
  }

  bool Visit(const Node& node) {
    if (node.op == Op::kLoop) return VisitLoop(node);
    if (node.op == Op::kIf) return VisitBranch(node);
    if (!node.Has(ir::kPure)) return false;
    const int axis = axes_.try_emplace(node.result(), kWhole).first->second;
    if (!node.Has(ir::kFusible) && !KeepsRowsApart(node, axis)) return false;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      Need(node.operands[i],
           axis == kWhole ? kWhole : OperandAxis(node, i, axis));
    }
    return true;
  }

  bool KeepsRowsApart(const Node& node, int axis) const {
    if (axis == kWhole) return false;
    if (node.op == Op::kConcat || node.op == Op::kUpdate)
      return node.sizes[0] != axis;
    if (node.op != Op::kMatmul && node.op != Op::kMatmulPanels) return false;
    const Shape& result = ShapeOf(node.result());
    return ShapeOf(node.operands[1]).size() ==
               (node.op == Op::kMatmul ? 2 : 3) &&
           axis + 1 < std::ssize(result) &&
           ir::Product({result.begin(), result.end() - 1}) == rows_;
  }

  int OperandAxis(const Node& node, size_t i, int axis) const {
    const Shape& source = ShapeOf(node.operands[i]);
    if (node.kind() == OpKind::kElementwise) return axis;
    switch (node.op) {
      case Op::kReshape:
        return ReshapedAxis(source, ShapeOf(node.result()), axis);
      case Op::kBroadcast:
        return source[axis] == 1 ? kWhole : axis;
      case Op::kPermute:
        return node.Literal(axis);
      case Op::kWindow:
        if (axis > node.Literal(0) + 1) return axis - 1;
        return axis < node.Literal(0) ? axis : kWhole;
      case Op::kUnpanels:
      case Op::kDequantize:
        return kWhole;
      case Op::kMatmul:
      case Op::kMatmulPanels:
        return i == 0 ? axis : kWhole;
      case Op::kGather:
        return i == 1 || node.sizes[0] != axis ? axis : kWhole;
      default:
        break;
    }
    const auto axes =
        node.sizes |
        std::views::take(node.kind() == OpKind::kReduction ? node.sizes.size()
                                                           : 1);
    return std::ranges::count(axes, Size(axis)) == 0 ? axis : kWhole;
  }

  static int ReshapedAxis(const Shape& source, const Shape& result, int axis) {
    const Size before = ir::Product({result.begin(), result.begin() + axis});
    Size product = 1;
    for (int i = 0; i < std::ssize(source); product = product * source[i++]) {
      if (product == before && source[i] == result[axis]) return i;
    }
    return kWhole;
  }

  const ir::Function& function_;
  Size rows_;
  std::unordered_map<Value, int> axes_;
};

}  // namespace

std::optional<RowAxes> FindRowAxes(const ir::Function& function,
                                   const Node& loop) {
  if (loop.op != Op::kLoop || loop.results.empty()) return std::nullopt;
  for (const Size& rows : function.types[loop.results[0]].shape) {
    if (rows == 1) continue;
    if (auto found = Search(function, rows).Run(loop)) return found;
  }
  return std::nullopt;
}

}  // namespace ingot::schedule
