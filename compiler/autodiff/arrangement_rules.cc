#include "compiler/autodiff/rules.h"

namespace ingot::autodiff {
namespace {

using ir::Node;
using ir::Op;
using ir::Shape;
using ir::Size;
using Kind = Term::Kind;

Array SumOfCopies(const Array& g, const ir::Type& source) {
  std::vector<Size> axes;
  const Shape grown = g.shape();
  for (int axis = 0; axis < source.rank(); ++axis) {
    if (source.shape[axis] == 1 && grown[axis] != 1) axes.emplace_back(axis);
  }
  return g.Widen().Reduce(Op::kSum, axes).Cast(source.dtype);
}

Array Unpermuted(const Node& node, const Array& g) {
  std::vector<int> inverse(node.sizes.size());
  for (int i = 0; i < std::ssize(inverse); ++i) inverse[node.Literal(i)] = i;
  return g.Permute(inverse);
}

Term OverlappingWindows(const Node& node, const Array& g, Gradients& sums) {
  const int axis = node.Literal(0);
  Shape merged = g.shape();
  const Shape table = {merged[axis], merged[axis + 1]};
  const auto offsets = [&](int along) {
    ir::Builder& builder = sums.builder();
    const Array stride = sums[builder.Add(Op::kSize, {}, {DType::kI64, {}},
                                          {node.sizes[1 + along]})]
                             .Reshape({1, 1})
                             .Broadcast(table);
    return stride.Positions(along) * stride;
  };
  merged.erase(merged.begin() + axis);
  merged[axis] = ir::Product(table);
  Shape line(merged.size(), 1);
  line[axis] = merged[axis];
  const Array starts = offsets(0);
  const Array places = (starts + offsets(1)).Reshape(line).Broadcast(merged);
  return {Kind::kScatter, g.Reshape(merged).value(), places.value(), axis};
}

// The factors without their zeros, and a count of one for each zero.
struct Factors {
  explicit Factors(const Array& x)
      : is_zero(x.IsZero()),
        nonzero(is_zero.Select(x.Filled(1), x)),
        zeros(is_zero.Cast(x.type().dtype)) {}

  // The product of the other factors, from the product of all nonzero ones.
  Array Others(const Array& product, const Array& all_zeros) const {
    const Array others = product / nonzero;
    return others.Where(all_zeros.Equals(zeros));
  }

  Array is_zero;
  Array nonzero;
  Array zeros;
};

Array ReductionGradient(const Node& node, const Array& g, Gradients& sums) {
  const Array x = sums[node.operands[0]];
  const Shape shape = x.shape();
  if (node.op == Op::kSum) return g.Broadcast(shape);
  if (node.op == Op::kProd) {
    const Factors factors(x);
    const Array product = factors.nonzero.Reduce(Op::kProd, node.sizes);
    const Array zeros = factors.zeros.Reduce(Op::kSum, node.sizes);
    const Array whole = product.Broadcast(shape);
    const Array others = factors.Others(whole, zeros.Broadcast(shape));
    return others * g.Broadcast(shape);
  }
  // Equal extremes share the gradient. NaNs count as equal.
  const Array is_number = x.Equals(x);
  const Array wins =
      is_number.Equals(x.Equals(sums[node.result()].Broadcast(shape)));
  const Array winners = wins.Cast(x.type().dtype).Reduce(Op::kSum, node.sizes);
  return (g / winners).Broadcast(shape).Where(wins);
}

Array SumsFromTheEnd(const Array& x, int axis) {
  return x.Flip(axis).Scan(axis, "add").Flip(axis);
}

// Past its first zero a running product stays zero, whatever the factors are.
Array RunningProductGradient(const Array& x, const Array& y, const Array& g,
                             int axis) {
  const Factors factors(x);
  const Array zeros = factors.zeros.Scan(axis, "add");
  const Array is_first =
      factors.is_zero.Apply(Op::kAnd, {zeros.Equals(zeros.Filled(1))});
  const Array skipping = is_first.Select(x.Filled(1), x).Scan(axis, "mul");
  const Array at_first = SumsFromTheEnd(g * skipping, axis);
  const Array before = SumsFromTheEnd(g * y, axis) / factors.nonzero;
  return is_first.Select(at_first, before.Where(zeros.IsZero()));
}

Term ScanGradient(const Node& node, const Array& g, Gradients& sums) {
  const int axis = node.Literal(0);
  const Array x = sums[node.operands[0]];
  const Array y = sums[node.result()];
  if (node.text == "add") return {.value = SumsFromTheEnd(g, axis).value()};
  if (node.text == "mul") {
    return {.value = RunningProductGradient(x, y, g, axis).value()};
  }
  const Array is_number = x.Equals(x);
  const Array is_record = is_number.Equals(x.Equals(y));
  const Array latest = x.Positions(axis).Where(is_record).Scan(axis, "max");
  return {Kind::kScatter, g.value(), latest.value(), axis};
}

void ReverseScatter(const Node& node, const Array& g, Gradients& sums) {
  const int axis = node.Literal(0);
  const Array x = sums[node.operands[0]];
  const Array index = sums[node.operands[1]];
  const Array v = sums[node.operands[2]];
  const auto picked = [&](const Array& all) { return all.Gather(axis, index); };
  if (node.text == "set" || node.text == "add") {
    sums.Add(v.value(), picked(g));
    sums.Add(x.value(), node.text == "add"
                            ? g
                            : g.Scatter(axis, index, v.Filled(0), "set"));
  } else if (node.text == "mul") {
    const Factors own(x);
    const Factors given(v);
    const Array product =
        own.nonzero.Scatter(axis, index, given.nonzero, "mul");
    const Array zeros = own.zeros.Scatter(axis, index, given.zeros, "add");
    sums.Add(x.value(), g * own.Others(product, zeros));
    const Array scaled = picked(g * product);
    sums.Add(v.value(), given.Others(scaled, picked(zeros)));
  } else {
    const Array y = sums[node.result()];
    const Array own_wins = x.Equals(y).Cast(x.type().dtype);
    const Array given_wins = v.Equals(picked(y)).Cast(x.type().dtype);
    const Array share = g / own_wins.Scatter(axis, index, given_wins, "add");
    sums.Add(x.value(), share * own_wins);
    sums.Add(v.value(), picked(share) * given_wins);
  }
}

void ReverseConcat(const Node& node, const Array& g, Gradients& sums) {
  const int axis = node.Literal(0);
  Size start = 0;
  for (const ir::Value part : node.operands) {
    const Size count = sums[part].shape()[axis];
    sums.Add(part, g.Slice(axis, start, count));
    start = start + count;
  }
}

void ReverseUpdate(const Node& node, const Array& g, Gradients& sums) {
  const int axis = node.Literal(0);
  const Array part = sums[node.operands[1]];
  sums.Add(part.value(),
           g.Slice(axis, node.sizes[1], part.shape()[axis], node.sizes[2]));
  sums.Add(node.operands[0],
           g.Update(axis, node.sizes[1], part.Filled(0), node.sizes[2]));
}

}  // namespace

void ReverseArrangement(const Node& node, const Array& g, Gradients& sums) {
  const ir::Value x = node.operands[0];
  switch (node.op) {
    case Op::kReshape:
      return sums.Add(x, g.Reshape(sums[x].shape()));
    case Op::kBroadcast:
      return sums.Add(x, SumOfCopies(g, sums[x].type()));
    case Op::kPermute:
      return sums.Add(x, Unpermuted(node, g));
    case Op::kSlice:
      return sums.Add(x, {Kind::kSlice, g.value(), kNoValue, node.Literal(0),
                          node.sizes[1], node.sizes[2]});
    case Op::kWindow:
      return sums.Add(x, OverlappingWindows(node, g, sums));
    case Op::kSum:
    case Op::kProd:
    case Op::kAmax:
    case Op::kAmin:
      return sums.Add(x, ReductionGradient(node, g, sums));
    case Op::kGather:
      return sums.Add(
          x, {Kind::kScatter, g.value(), node.operands[1], node.Literal(0)});
    case Op::kScan:
      return sums.Add(x, ScanGradient(node, g, sums));
    case Op::kScatter:
      return ReverseScatter(node, g, sums);
    case Op::kConcat:
      return ReverseConcat(node, g, sums);
    case Op::kUpdate:
      return ReverseUpdate(node, g, sums);
    default:
      ThrowNoDerivative(node);
  }
}

}  // namespace ingot::autodiff
