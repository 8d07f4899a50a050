#include <numbers>

#include "compiler/autodiff/rules.h"
#include "compiler/base/error.h"
#include "compiler/base/text.h"

namespace ingot::autodiff {
namespace {

using ir::Node;
using ir::Op;

Array Square(const Array& x) { return x * x; }

Array Sign(const Array& x) {
  const Array zero = x.Filled(0);
  const Array above = (zero < x).Cast(x.type().dtype);
  return above - (x < zero).Cast(x.type().dtype);
}

// Some steps of the recurrence, then the asymptotic series; reflected below
// 1/2.
Array Digamma(const Array& narrow) {
  constexpr int kSteps = 10;
  const Array x = narrow.Cast(DType::kF64);
  const Array is_reflected = x < x.Filled(0.5);
  Array z = is_reflected.Select(1 - x, x);
  Array sum = z.Filled(0);
  for (int i = 0; i < kSteps; ++i) {
    sum = sum - 1 / z;
    z = z + 1;
  }
  const Array inverse_square = 1 / Square(z);
  Array series = z.Filled(0);
  for (const double term : {-1.0 / 12, 691.0 / 32760, -1.0 / 132, 1.0 / 240,
                            -1.0 / 252, 1.0 / 120, -1.0 / 12}) {
    series = (series + term) * inverse_square;
  }
  sum = sum + z.Apply(Op::kLog);
  sum = sum - 0.5 / z + series;
  const Array turn = (x - x.Apply(Op::kTrunc)) * std::numbers::pi;
  const Array reflection = std::numbers::pi / turn.Apply(Op::kTan);
  return (sum - reflection.Where(is_reflected)).Cast(narrow.type().dtype);
}

// Of y = f(x).
Array UnarySlope(const Node& node, const Array& x, const Array& y) {
  constexpr double kErfScale = 2 * std::numbers::inv_sqrtpi;
  switch (node.op) {
    case Op::kAbs:
      return Sign(x);
    case Op::kSqrt:
      return 0.5 / y;
    case Op::kExp:
      return y;
    case Op::kExpm1:
      return y + 1;
    case Op::kLog:
      return 1 / x;
    case Op::kLog1p:
      return 1 / (x + 1);
    case Op::kTanh:
      return 1 - Square(y);
    case Op::kSigmoid:
      return (1 - y) * y;
    case Op::kErf:
      return (-Square(x)).Apply(Op::kExp) * kErfScale;
    case Op::kErfc:
      return (-Square(x)).Apply(Op::kExp) * -kErfScale;
    case Op::kLgamma:
      return Digamma(x);
    case Op::kSin:
      return x.Apply(Op::kCos);
    case Op::kCos:
      return -x.Apply(Op::kSin);
    case Op::kTan:
      return Square(y) + 1;
    case Op::kAsin:
      return 1 / (1 - Square(x)).Apply(Op::kSqrt);
    case Op::kAcos:
      return -1 / (1 - Square(x)).Apply(Op::kSqrt);
    case Op::kAtan:
      return 1 / (Square(x) + 1);
    case Op::kSinh:
      return x.Apply(Op::kCosh);
    case Op::kCosh:
      return x.Apply(Op::kSinh);
    case Op::kAsinh:
      return 1 / (Square(x) + 1).Apply(Op::kSqrt);
    case Op::kAcosh:
      return 1 / (Square(x) + -1).Apply(Op::kSqrt);
    case Op::kAtanh:
      return 1 / (1 - Square(x));
    default:
      ThrowNoDerivative(node);
  }
}

// As `torch.maximum` has it: a tie is split, and a NaN gives both sides all.
Array ExtremeSlope(Op op, const Array& own, const Array& other) {
  const Array loses = op == Op::kMax ? own < other : other < own;
  const Array half = own.Filled(0.5);
  return own.Equals(other).Select(half, own.Filled(1)).Unless(loses);
}

Array PowerSlope(const Array& a, const Array& b, const Array& y, bool of_base) {
  if (of_base) return (a.Apply(Op::kPow, {b + -1}) * b).Unless(b.IsZero());
  const Array is_zero = a.IsZero();
  const Array is_flat =
      is_zero.Apply(Op::kAnd, {b.Filled(0).Apply(Op::kLe, {b})});
  return (y * a.Apply(Op::kLog)).Unless(is_flat);
}

// Of y = f(a, b), with respect to one of them.
Array BinarySlope(const Node& node, const Array& a, const Array& b,
                  const Array& y, bool of_first) {
  switch (node.op) {
    case Op::kMul:
      return of_first ? b : a;
    case Op::kDiv:
      return of_first ? 1 / b : -(y / b);
    case Op::kFmod:
      return of_first ? a.Filled(1) : -(a / b).Apply(Op::kTrunc);
    case Op::kPow:
      return PowerSlope(a, b, y, of_first);
    case Op::kAtan2: {
      const Array first = Square(a);
      const Array radius = first + Square(b);
      return ((of_first ? b : -a) / radius).Unless(radius.IsZero());
    }
    case Op::kCopysign:
      return of_first ? (y / a).Unless(a.IsZero()) : b.Filled(0);
    case Op::kMax:
    case Op::kMin:
      return ExtremeSlope(node.op, of_first ? a : b, of_first ? b : a);
    default:
      ThrowNoDerivative(node);
  }
}

Array OperandGradient(const Node& node, size_t i, const Array& g,
                      Gradients& sums) {
  const Array first = sums[node.operands.front()];
  switch (node.op) {
    case Op::kCast:
      return g.Cast(first.type().dtype);
    case Op::kSelect:
      return i == 1 ? g.Where(first) : g.Unless(first);
    case Op::kNeg:
      return -g;
    case Op::kAdd:
      return g;
    case Op::kSub:
      return i == 0 ? g : -g;
    case Op::kFloor:
    case Op::kCeil:
    case Op::kTrunc:
    case Op::kRound:
      return g.Filled(0);
    default:
      break;
  }
  const Array y = sums[node.result()];
  const Array slope =
      node.operands.size() == 1
          ? UnarySlope(node, first, y)
          : BinarySlope(node, first, sums[node.operands[1]], y, i == 0);
  // One operator of eager's is often several here, with a `select` that drops
  // an infinite side. Its zero gradient must stay zero.
  const Array product = g * slope;
  return product.Unless(g.IsZero());
}

}  // namespace

void ThrowNoDerivative(const Node& node) {
  throw UserError(Cat("`", ir::Info(node.op).name, "` has no derivative"));
}

void ReverseElementwise(const Node& node, const Array& g, Gradients& sums) {
  for (size_t i = 0; i < node.operands.size(); ++i) {
    if (sums.active()(node.operands[i])) {
      sums.Add(node.operands[i], OperandGradient(node, i, g, sums));
    }
  }
}

}  // namespace ingot::autodiff
