#include "compiler/ir/op.h"

#include <array>

namespace ingot::ir {
namespace {

using enum OpKind;
constexpr int kBits = kIntegers | kBooleans;

constexpr std::array kOps = {
    OpInfo{Op::kWeight, "weight", kLeaf, 0, 1, kAnyType},
    OpInfo{Op::kState, "state", kLeaf, 0, 1, kAnyType},
    OpInfo{Op::kDerived, "derived", kLeaf, 0, 1, kAnyType},
    OpInfo{Op::kEmpty, "empty", kLeaf, 0, 0, kAnyType},
    OpInfo{Op::kFill, "fill", kLeaf, 0, 0, kAnyType},
    OpInfo{Op::kSize, "size", kLeaf, 0, 1, kAnyType},
    OpInfo{Op::kIota, "iota", kLeaf, 0, 0, kAnyType},
    OpInfo{Op::kCast, "cast", kElementwise, 1, 0, kAnyType},
    OpInfo{Op::kSelect, "select", kElementwise, 3, 0, kBooleans},
    OpInfo{Op::kNeg, "neg", kElementwise, 1, 0, kNumbers},
    OpInfo{Op::kAbs, "abs", kElementwise, 1, 0, kNumbers},
    OpInfo{Op::kNot, "not", kElementwise, 1, 0, kBits},
    OpInfo{Op::kSqrt, "sqrt", kElementwise, 1, 0, kFloats},
    OpInfo{Op::kExp, "exp", kElementwise, 1, 0, kFloats},
    OpInfo{Op::kExpm1, "expm1", kElementwise, 1, 0, kFloats},
    OpInfo{Op::kLog, "log", kElementwise, 1, 0, kFloats},
    OpInfo{Op::kLog1p, "log1p", kElementwise, 1, 0, kFloats},
    OpInfo{Op::kTanh, "tanh", kElementwise, 1, 0, kFloats},
    OpInfo{Op::kSigmoid, "sigmoid", kElementwise, 1, 0, kFloats},
    OpInfo{Op::kErf, "erf", kElementwise, 1, 0, kFloats},
    OpInfo{Op::kErfc, "erfc", kElementwise, 1, 0, kFloats},
    OpInfo{Op::kLgamma, "lgamma", kElementwise, 1, 0, kFloats},
    OpInfo{Op::kSin, "sin", kElementwise, 1, 0, kFloats},
    OpInfo{Op::kCos, "cos", kElementwise, 1, 0, kFloats},
    OpInfo{Op::kTan, "tan", kElementwise, 1, 0, kFloats},
    OpInfo{Op::kAsin, "asin", kElementwise, 1, 0, kFloats},
    OpInfo{Op::kAcos, "acos", kElementwise, 1, 0, kFloats},
    OpInfo{Op::kAtan, "atan", kElementwise, 1, 0, kFloats},
    OpInfo{Op::kSinh, "sinh", kElementwise, 1, 0, kFloats},
    OpInfo{Op::kCosh, "cosh", kElementwise, 1, 0, kFloats},
    OpInfo{Op::kAsinh, "asinh", kElementwise, 1, 0, kFloats},
    OpInfo{Op::kAcosh, "acosh", kElementwise, 1, 0, kFloats},
    OpInfo{Op::kAtanh, "atanh", kElementwise, 1, 0, kFloats},
    OpInfo{Op::kFloor, "floor", kElementwise, 1, 0, kFloats},
    OpInfo{Op::kCeil, "ceil", kElementwise, 1, 0, kFloats},
    OpInfo{Op::kTrunc, "trunc", kElementwise, 1, 0, kFloats},
    OpInfo{Op::kRound, "round", kElementwise, 1, 0, kFloats},
    OpInfo{Op::kAdd, "add", kElementwise, 2, 0, kNumbers},
    OpInfo{Op::kSub, "sub", kElementwise, 2, 0, kNumbers},
    OpInfo{Op::kMul, "mul", kElementwise, 2, 0, kNumbers},
    OpInfo{Op::kDiv, "div", kElementwise, 2, 0, kNumbers},
    OpInfo{Op::kFmod, "fmod", kElementwise, 2, 0, kNumbers},
    OpInfo{Op::kPow, "pow", kElementwise, 2, 0, kNumbers},
    OpInfo{Op::kAtan2, "atan2", kElementwise, 2, 0, kFloats},
    OpInfo{Op::kCopysign, "copysign", kElementwise, 2, 0, kFloats},
    OpInfo{Op::kMax, "max", kElementwise, 2, 0, kOrdered},
    OpInfo{Op::kMin, "min", kElementwise, 2, 0, kOrdered},
    OpInfo{Op::kAnd, "and", kElementwise, 2, 0, kBits},
    OpInfo{Op::kOr, "or", kElementwise, 2, 0, kBits},
    OpInfo{Op::kXor, "xor", kElementwise, 2, 0, kBits},
    OpInfo{Op::kShl, "shl", kElementwise, 2, 0, kIntegers},
    OpInfo{Op::kShr, "shr", kElementwise, 2, 0, kIntegers},
    OpInfo{Op::kEq, "eq", kElementwise, 2, 0, kOrdered},
    OpInfo{Op::kNe, "ne", kElementwise, 2, 0, kOrdered},
    OpInfo{Op::kLt, "lt", kElementwise, 2, 0, kOrdered},
    OpInfo{Op::kLe, "le", kElementwise, 2, 0, kOrdered},
    OpInfo{Op::kReshape, "reshape", kMovement, 1, 0, kAnyType},
    OpInfo{Op::kBroadcast, "broadcast", kMovement, 1, 0, kAnyType},
    OpInfo{Op::kPermute, "permute", kMovement, 1, kAnyCount, kAnyType},
    OpInfo{Op::kSlice, "slice", kMovement, 1, 3, kAnyType},
    OpInfo{Op::kWindow, "window", kMovement, 1, 3, kAnyType},
    OpInfo{Op::kUnpanels, "unpanels", kMovement, 1, 0, kAnyType},
    OpInfo{Op::kSum, "sum", kReduction, 1, kAnyCount, kNumbers},
    OpInfo{Op::kProd, "prod", kReduction, 1, kAnyCount, kNumbers},
    OpInfo{Op::kAmax, "amax", kReduction, 1, kAnyCount, kOrdered},
    OpInfo{Op::kAmin, "amin", kReduction, 1, kAnyCount, kOrdered},
    OpInfo{Op::kArgmax, "argmax", kReduction, 1, 1, kOrdered},
    OpInfo{Op::kArgmin, "argmin", kReduction, 1, 1, kOrdered},
    OpInfo{Op::kGather, "gather", kOther, 2, 1, kAnyType},
    OpInfo{Op::kPad, "pad", kOther, 1, 2, kAnyType},
    OpInfo{Op::kPanels, "panels", kOther, 1, 0, kAnyType},
    OpInfo{Op::kConcat, "concat", kOther, kAnyCount, 1, kAnyType},
    OpInfo{Op::kUpdate, "update", kOther, 2, 3, kAnyType},
    OpInfo{Op::kScatter, "scatter", kOther, 3, 1, kAnyType},
    OpInfo{Op::kScan, "scan", kOther, 1, 1, kOrdered},
    OpInfo{Op::kArgsort, "argsort", kOther, 1, 2, kOrdered},
    OpInfo{Op::kMatmul, "matmul", kOther, 2, 0, kNumbers | kStorageFloats},
    OpInfo{Op::kMatmulPanels, "matmul_panels", kOther, 2, 0, kFloats},
    OpInfo{Op::kAttention, "attention", kOther, kAnyCount, 1, kFloats},
    OpInfo{Op::kConvolution, "convolution", kOther, kAnyCount, 6, kFloats},
    OpInfo{Op::kWinogradPanels, "winograd_panels", kOther, 1, 0, kFloats},
    OpInfo{Op::kCheck, "check", kEffect, 1, 0, kBooleans},
    OpInfo{Op::kSetState, "set_state", kEffect, 1, 1, kAnyType},
    OpInfo{Op::kExternal, "external", kEffect, kAnyCount, kAnyCount, kAnyType},
    OpInfo{Op::kWithGradient, "with_gradient", kControl, kAnyCount, 0,
           kFloats | kStorageFloats},
    OpInfo{Op::kCall, "call", kControl, kAnyCount, kAnyCount, kAnyType},
    OpInfo{Op::kLoop, "loop", kControl, kAnyCount, 1, kAnyType},
    OpInfo{Op::kIf, "if", kControl, kAnyCount, kAnyCount, kAnyType},
    OpInfo{Op::kWhile, "while", kControl, kAnyCount, 0, kBooleans},
};

constexpr bool IsInEnumOrder() {
  for (size_t i = 0; i < kOps.size(); ++i) {
    if (static_cast<size_t>(kOps[i].op) != i) return false;
  }
  return kOps.back().op == Op::kWhile;
}
static_assert(IsInEnumOrder());

}  // namespace

TypeSet TypeSetOf(DType dtype) {
  switch (dtype) {
    case DType::kF32:
    case DType::kF64:
      return kFloats;
    case DType::kF16:
    case DType::kBF16:
      return kStorageFloats;
    case DType::kBool:
      return kBooleans;
    default:
      return kIntegers;
  }
}

const OpInfo& Info(Op op) { return kOps[static_cast<size_t>(op)]; }

std::optional<Op> FindOp(std::string_view name) {
  for (const OpInfo& info : kOps) {
    if (info.name == name) return info.op;
  }
  return std::nullopt;
}

}  // namespace ingot::ir
