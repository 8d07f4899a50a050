// Operators that work along whole axes. ONNX leaves open what most of them do
// with NaN, so that is spelled out.

#include <limits>

#include "compiler/onnx/operators.h"

namespace ingot::onnx {
namespace {

using ir::Op;

class Reducer {
 public:
  Reducer(Values& values, const ir::Node& node)
      : b_(values.builder()),
        node_(node),
        type_(values.TypeOf(node.operands[0])),
        result_(values.TypeOf(node.result())),
        wide_(Widened(type_.dtype)),
        x_(b_.Cast(values.Whole(node.operands[0]), type_.dtype, wide_)) {}

  Id Run() {
    switch (node_.op) {
      case Op::kSum:
        return Narrowed(Reduce("ReduceSum", x_));
      case Op::kProd:
        return Narrowed(Reduce("ReduceProd", x_));
      case Op::kAmax:
        return Narrowed(Extreme("ReduceMax"));
      case Op::kAmin:
        return Narrowed(Extreme("ReduceMin"));
      case Op::kArgmax:
        return PlaceOfExtreme("ArgMax");
      case Op::kArgmin:
        return PlaceOfExtreme("ArgMin");
      case Op::kScan:
        return Narrowed(Scan());
      default:
        return SortingOrder();
    }
  }

 private:
  Id Narrowed(Id value) { return b_.Cast(value, wide_, type_.dtype); }
  std::string Axis() const { return IntAttribute("axis", node_.Literal(0)); }
  Id NanFlags() { return b_.Cast(b_.Op("IsNaN", {x_}), DType::kF32); }
  Id HasNan() { return b_.Cast(Reduce("ReduceSum", NanFlags()), DType::kBool); }

  Id Reduce(const char* op, Id x) {
    if (node_.sizes.empty()) return x;
    return b_.Op(op, {x, b_.EvaluateAll(node_.sizes)});
  }

  Id Extreme(const char* op) {
    // The identity of a reduction over no bools is lost in a wider type.
    if (type_.dtype == DType::kBool) {
      const Id zero = b_.Scalar(wide_, 0);
      const bool any = node_.op == Op::kAmax;
      const Id flags = any ? x_ : b_.Op("Sub", {b_.Scalar(wide_, 1), x_});
      const Id count = Reduce("ReduceSum", flags);
      return b_.Cast(b_.Op(any ? "Greater" : "Equal", {count, zero}), wide_);
    }
    const Id extreme = Reduce(op, x_);
    if (!IsFloat(wide_)) return extreme;
    const Id nan = b_.Scalar(wide_, std::numeric_limits<double>::quiet_NaN());
    return b_.Op("Where", {HasNan(), nan, extreme});
  }

  Id PlaceOfExtreme(const char* op) {
    const Id place = b_.Op(op, {x_}, {Axis()});
    if (!IsFloat(wide_)) return place;
    return b_.Op("Where",
                 {HasNan(), b_.Op("ArgMax", {NanFlags()}, {Axis()}), place});
  }

  Id Scan() {
    const int axis = node_.Literal(0);
    if (node_.text == "add") {
      return b_.Op("CumSum", {x_, b_.EvaluateScalar(axis)});
    }
    const ir::Size& length = type_.shape[axis];
    if (ir::RangeOf(length).low > 0) return ScanSteps(x_, axis);
    // Scan needs at least one step.
    Integers pads(2 * type_.shape.size());
    pads[type_.shape.size() + axis] = 1;
    const Id longer = ScanSteps(b_.Op("Pad", {x_, b_.Ints(pads)}), axis);
    return b_.Op("Slice",
                 {longer, b_.Ints({0}), b_.Evaluate(length), b_.Ints({axis})});
  }

  Id ScanSteps(Id x, int axis) {
    const bool multiplies = node_.text == "mul";
    const char* const extreme = node_.text == "max" ? "Max" : "Min";
    ir::Type row{wide_, type_.shape};
    row.shape.erase(row.shape.begin() + axis);
    const Id first =
        multiplies
            ? b_.Op("Expand", {b_.Scalar(wide_, 1), b_.EvaluateAll(row.shape)})
            : b_.Op("Gather", {x, b_.EvaluateScalar(0)}, {Axis()});
    const Id so_far = b_.NewId();
    const Id next = b_.NewId();
    Graph body =
        b_.Build("body", {PortOf(so_far, row), PortOf(next, row)}, [&] {
          const Id total = b_.Op(multiplies ? "Mul" : extreme, {so_far, next});
          return std::vector{PortOf(total, row), PortOf(total, row)};
        });
    return b_.Append({.op = "Scan",
                      .inputs = {first, x},
                      .attributes = {IntAttribute("num_scan_inputs", 1),
                                     IntsAttribute("scan_input_axes", {axis}),
                                     IntsAttribute("scan_output_axes", {axis})},
                      .graphs = {std::move(body)}},
                     2)[1];
  }

  // TopK is stable.
  Id OrderOf(Id keys, const ir::Type& order) {
    return b_.Append(
        {.op = "TopK",
         .inputs = {keys, b_.Evaluate(order.shape[node_.Literal(0)])},
         .attributes = {Axis(), IntAttribute("largest", node_.Literal(1))}},
        2)[1];
  }

  // By value, and then by whether it is NaN.
  Id SortingOrder() {
    if (!IsFloat(wide_)) return OrderOf(x_, result_);
    const Id by_value = OrderOf(
        b_.Op("Where", {b_.Op("IsNaN", {x_}), b_.Scalar(wide_, 0), x_}), type_);
    const Id flags = b_.Op("GatherElements", {NanFlags(), by_value}, {Axis()});
    return b_.Op("GatherElements", {by_value, OrderOf(flags, result_)},
                 {Axis()});
  }

  Builder& b_;
  const ir::Node& node_;
  const ir::Type& type_;
  const ir::Type& result_;
  DType wide_;
  Id x_;
};

}  // namespace

std::optional<Tensor> WriteReduction(Values& values, const ir::Node& node) {
  if (node.kind() != ir::OpKind::kReduction && node.op != Op::kScan &&
      node.op != Op::kArgsort) {
    return std::nullopt;
  }
  return Tensor{Reducer(values, node).Run(),
                values.TypeOf(node.result()).shape};
}

}  // namespace ingot::onnx
