#include <algorithm>
#include <map>

#include "compiler/onnx/formulas.h"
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
  Id id = kOmitted;
  if (node.op != Op::kDiv || !IsPositiveConstant(last)) {
    id = WriteFormula(b, node.op, wide, operands.front(), operands.back());
  }
  if (id == kOmitted && DirectName(node.op) != nullptr) {
    id = b.Op(DirectName(node.op), operands);
  }
  if (id == kOmitted || node.Has(ir::kComparison)) return id;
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
