#include <algorithm>
#include <map>
#include <numbers>

#include "compiler/onnx/operators.h"

namespace ingot::onnx {
namespace {

using ir::Op;

const char* DirectName(Op op) {
  static const std::map<Op, const char*> kNames = {
      {Op::kNeg, "Neg"},         {Op::kAbs, "Abs"},
      {Op::kSqrt, "Sqrt"},       {Op::kExp, "Exp"},
      {Op::kLog, "Log"},         {Op::kTanh, "Tanh"},
      {Op::kSigmoid, "Sigmoid"}, {Op::kSin, "Sin"},
      {Op::kCos, "Cos"},         {Op::kTan, "Tan"},
      {Op::kAsin, "Asin"},       {Op::kAcos, "Acos"},
      {Op::kAtan, "Atan"},       {Op::kSinh, "Sinh"},
      {Op::kCosh, "Cosh"},       {Op::kAsinh, "Asinh"},
      {Op::kAcosh, "Acosh"},     {Op::kAtanh, "Atanh"},
      {Op::kFloor, "Floor"},     {Op::kCeil, "Ceil"},
      {Op::kRound, "Round"},     {Op::kAdd, "Add"},
      {Op::kSub, "Sub"},         {Op::kMul, "Mul"},
      {Op::kDiv, "Div"},         {Op::kPow, "Pow"},
      {Op::kMax, "Max"},         {Op::kMin, "Min"},
      {Op::kEq, "Equal"},        {Op::kLt, "Less"},
      {Op::kLe, "LessOrEqual"},  {Op::kSelect, "Where"},
      {Op::kNot, "BitwiseNot"},  {Op::kAnd, "BitwiseAnd"},
      {Op::kOr, "BitwiseOr"},    {Op::kXor, "BitwiseXor"}};
  const auto found = kNames.find(op);
  return found == kNames.end() ? nullptr : found->second;
}

const char* LogicalName(Op op) {
  switch (op) {
    case Op::kNot:
      return "Not";
    case Op::kAnd:
    case Op::kMin:
      return "And";
    case Op::kOr:
    case Op::kMax:
      return "Or";
    case Op::kXor:
    case Op::kNe:
      return "Xor";
    default:
      return nullptr;
  }
}

// Arithmetic in one element type.
class Formulas {
 public:
  Formulas(Builder& builder, DType dtype) : b_(builder), dtype_(dtype) {}

  // kOmitted if the operator has no formula.
  Id OfFloats(Op op, Id x, Id y) {
    switch (op) {
      case Op::kExpm1:  // Nothing in this product cancels near 0.
        return b_.Op("Mul", {b_.Op("Tanh", {b_.Op("Mul", {x, Number(0.5)})}),
                             b_.Op("Add", {b_.Op("Exp", {x}), Number(1)})});
      case Op::kLog1p:
        return Log1p(x);
      case Op::kErf:
        return Erf(x);
      case Op::kErfc:
        return b_.Op("Sub", {Number(1), Erf(x)});
      case Op::kTrunc:
        return Where(Less(x, Number(0)), b_.Op("Ceil", {x}),
                     b_.Op("Floor", {x}));
      case Op::kFmod:
        return b_.Op("Mod", {x, y}, {IntAttribute("fmod", 1)});
      case Op::kCopysign:
        return WithSignOf(y, b_.Op("Abs", {x}));
      case Op::kAtan2:
        return Atan2(x, y);
      default:
        return kOmitted;
    }
  }

  Id OfIntegers(Op op, Id x, Id y) {
    if (op == Op::kShl || op == Op::kShr) return Shift(op, x, y);
    if (op != Op::kDiv && op != Op::kFmod) return kOmitted;
    // Dividing by 0, or the least integer by -1, may end the process.
    const Id is_unit = b_.Op("Or", {Equal(y, 0), Equal(y, -1)});
    const Id quotient = Where(is_unit, b_.Op("Mul", {x, y}),
                              b_.Op("Div", {x, Where(is_unit, Number(1), y)}));
    if (op == Op::kDiv) return quotient;
    return Where(is_unit, Number(0),
                 b_.Op("Sub", {x, b_.Op("Mul", {quotient, y})}));
  }

 private:
  Id Number(double value) { return b_.Scalar(dtype_, value); }
  Id Equal(Id x, double value) { return b_.Op("Equal", {x, Number(value)}); }
  Id Less(Id x, Id y) { return b_.Op("Less", {x, y}); }
  Id Where(Id c, Id x, Id y) { return b_.Op("Where", {c, x, y}); }

  // ONNX Runtime's gives a number for NaN.
  Id Erf(Id x) { return Where(b_.Op("IsNaN", {x}), x, b_.Op("Erf", {x})); }

  // The reciprocal tells -0 from 0.
  Id HasSign(Id x) {
    return Less(b_.Op("Add", {x, b_.Op("Reciprocal", {x})}), Number(0));
  }

  Id WithSignOf(Id sign, Id size) {
    return b_.Op("Mul", {size, Where(HasSign(sign), Number(-1), Number(1))});
  }

  // The ratio undoes the rounding of 1 + x, which matters only for a small x.
  Id Log1p(Id x) {
    const Id sum = b_.Op("Add", {x, Number(1)});
    const Id log = b_.Op("Log", {sum});
    const Id ratio = b_.Op("Div", {x, b_.Op("Sub", {sum, Number(1)})});
    return Where(Equal(sum, 1), x,
                 Where(Less(x, Number(1)), b_.Op("Mul", {log, ratio}), log));
  }

  Id Atan2(Id y, Id x) {
    const Id rise = b_.Op("Abs", {y});
    const Id run = b_.Op("Abs", {x});
    // Equal sizes may be two zeros or two infinities.
    const Id slope = Where(b_.Op("Equal", {rise, run}),
                           b_.Op("Min", {Number(1), b_.Op("Ceil", {rise})}),
                           b_.Op("Div", {rise, run}));
    const Id angle = b_.Op("Atan", {slope});
    const Id mirrored = b_.Op("Sub", {Number(std::numbers::pi), angle});
    return WithSignOf(y, Where(HasSign(x), mirrored, angle));
  }

  // BitShift takes only unsigned types, and counts below their width.
  Id Shift(Op op, Id x, Id count) {
    constexpr int64_t kUnsigned64 = 13;
    const std::string to_unsigned = IntAttribute("to", kUnsigned64);
    const Id is_small = b_.Op(
        "And",
        {Less(Number(-1), count),
         Less(count, Number(static_cast<double>(DTypeBytes(dtype_) * 8)))});
    // Flipping a negative number's bits makes zeros the right ones to shift in.
    const Id flip = op == Op::kShr
                        ? Where(Less(x, Number(0)), Number(-1), Number(0))
                        : Number(0);
    const Id shifted = b_.Op(
        "BitShift",
        {b_.Op("Cast", {b_.Op("BitwiseXor", {x, flip})}, {to_unsigned}),
         b_.Op("Cast", {Where(is_small, count, Number(0))}, {to_unsigned})},
        {TextAttribute("direction", op == Op::kShl ? "LEFT" : "RIGHT")});
    return b_.Op("BitwiseXor",
                 {Where(is_small, b_.Cast(shifted, dtype_), Number(0)), flip});
  }

  Builder& b_;
  DType dtype_;
};

// Whether it is a `fill` that no special case of integer division applies to.
bool IsPositiveConstant(const Tensor& tensor) {
  return tensor.constant.value_or(0) > 0;
}

Id Compute(Values& values, const ir::Node& node) {
  Builder& b = values.builder();
  const DType dtype = values.TypeOf(node.operands.back()).dtype;
  const DType result = values.TypeOf(node.result()).dtype;
  const Tensor& last = values[node.operands.back()];
  Ids operands;
  for (const ir::Value value : node.operands) {
    operands.push_back(values[value].id);
  }
  if (node.op == Op::kCast) return b.Cast(operands[0], dtype, result);
  if (dtype == DType::kBool && LogicalName(node.op) != nullptr) {
    return b.Op(LogicalName(node.op), operands);
  }
  if (node.op == Op::kMax && dtype == DType::kF32 && last.constant == 0) {
    return b.Op("Relu", {operands[0]});
  }

  const DType wide = Widened(dtype);
  for (size_t i = node.op == Op::kSelect ? 1 : 0; i < operands.size(); ++i) {
    operands[i] = b.Cast(operands[i], dtype, wide);
  }
  if (node.op == Op::kNe) return b.Op("Not", {b.Op("Equal", operands)});
  Formulas formulas(b, wide);
  Id id = kOmitted;
  if (IsFloat(wide)) {
    id = formulas.OfFloats(node.op, operands.front(), operands.back());
  } else if (node.op != Op::kDiv || !IsPositiveConstant(last)) {
    id = formulas.OfIntegers(node.op, operands.front(), operands.back());
  }
  if (id == kOmitted && DirectName(node.op) != nullptr) {
    id = b.Op(DirectName(node.op), operands);
  }
  if (id == kOmitted || ir::IsComparison(node.op)) return id;
  return b.Cast(id, wide, result);
}

}  // namespace

std::optional<Tensor> WriteElementwise(Values& values, const ir::Node& node) {
  if (node.kind() != ir::OpKind::kElementwise) return std::nullopt;
  Tensor result{.id = Compute(values, node)};
  if (result.id == kOmitted) return std::nullopt;
  const ir::Shape& whole = values.TypeOf(node.result()).shape;
  for (const ir::Value operand : node.operands) {
    const ir::Shape& shape = values[operand].shape;
    while (result.shape.size() < shape.size()) {
      result.shape.insert(result.shape.begin(), 1);
    }
    for (ptrdiff_t back = 1; back <= std::ssize(shape); ++back) {
      if (shape.end()[-back] != 1) {
        result.shape.end()[-back] = whole.end()[-back];
      }
    }
  }
  return result;
}

}  // namespace ingot::onnx
