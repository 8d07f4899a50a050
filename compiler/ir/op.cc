#include "compiler/ir/op.h"

#include <array>

namespace ingot::ir {
namespace {

using enum OpKind;
constexpr int kBits = kIntegers | kBooleans;
constexpr int kLight = kPure | kFusible | kCheapToRecompute;
constexpr int kNoTraits = 0;

constexpr std::array kOps = {
    OpInfo{Op::kWeight, "weight", kLeaf, 0, 1, kAnyType, kLight},
    OpInfo{Op::kScales, "scales", kLeaf, 0, 2, kAnyType, kLight},
    OpInfo{Op::kState, "state", kLeaf, 0, 1, kAnyType, kPure | kFusible},
    OpInfo{Op::kDerived, "derived", kLeaf, 0, 1, kAnyType, kLight},
    OpInfo{Op::kEmpty, "empty", kLeaf, 0, 0, kAnyType, kLight},
    OpInfo{Op::kFill, "fill", kLeaf, 0, 0, kAnyType, kLight},
    OpInfo{Op::kSize, "size", kLeaf, 0, 1, kAnyType, kLight},
    OpInfo{Op::kIota, "iota", kLeaf, 0, 0, kAnyType, kLight},
    OpInfo{Op::kCast, "cast", kElementwise, 1, 0, kAnyType, kLight},
    OpInfo{Op::kSelect, "select", kElementwise, 3, 0, kBooleans, kLight},
    OpInfo{Op::kNeg, "neg", kElementwise, 1, 0, kNumbers, kLight},
    OpInfo{Op::kAbs, "abs", kElementwise, 1, 0, kNumbers, kLight},
    OpInfo{Op::kNot, "not", kElementwise, 1, 0, kBits, kLight},
    OpInfo{Op::kSqrt, "sqrt", kElementwise, 1, 0, kFloats, kLight},
    OpInfo{Op::kExp, "exp", kElementwise, 1, 0, kFloats, kLight},
    OpInfo{Op::kExpm1, "expm1", kElementwise, 1, 0, kFloats, kLight},
    OpInfo{Op::kLog, "log", kElementwise, 1, 0, kFloats, kLight},
    OpInfo{Op::kLog1p, "log1p", kElementwise, 1, 0, kFloats, kLight},
    OpInfo{Op::kTanh, "tanh", kElementwise, 1, 0, kFloats, kLight},
    OpInfo{Op::kSigmoid, "sigmoid", kElementwise, 1, 0, kFloats, kLight},
    OpInfo{Op::kErf, "erf", kElementwise, 1, 0, kFloats, kLight},
    OpInfo{Op::kErfc, "erfc", kElementwise, 1, 0, kFloats, kLight},
    OpInfo{Op::kLgamma, "lgamma", kElementwise, 1, 0, kFloats, kLight},
    OpInfo{Op::kSin, "sin", kElementwise, 1, 0, kFloats, kLight},
    OpInfo{Op::kCos, "cos", kElementwise, 1, 0, kFloats, kLight},
    OpInfo{Op::kTan, "tan", kElementwise, 1, 0, kFloats, kLight},
    OpInfo{Op::kAsin, "asin", kElementwise, 1, 0, kFloats, kLight},
    OpInfo{Op::kAcos, "acos", kElementwise, 1, 0, kFloats, kLight},
    OpInfo{Op::kAtan, "atan", kElementwise, 1, 0, kFloats, kLight},
    OpInfo{Op::kSinh, "sinh", kElementwise, 1, 0, kFloats, kLight},
    OpInfo{Op::kCosh, "cosh", kElementwise, 1, 0, kFloats, kLight},
    OpInfo{Op::kAsinh, "asinh", kElementwise, 1, 0, kFloats, kLight},
    OpInfo{Op::kAcosh, "acosh", kElementwise, 1, 0, kFloats, kLight},
    OpInfo{Op::kAtanh, "atanh", kElementwise, 1, 0, kFloats, kLight},
    OpInfo{Op::kFloor, "floor", kElementwise, 1, 0, kFloats, kLight},
    OpInfo{Op::kCeil, "ceil", kElementwise, 1, 0, kFloats, kLight},
    OpInfo{Op::kTrunc, "trunc", kElementwise, 1, 0, kFloats, kLight},
    OpInfo{Op::kRound, "round", kElementwise, 1, 0, kFloats, kLight},
    OpInfo{Op::kAdd, "add", kElementwise, 2, 0, kNumbers, kLight},
    OpInfo{Op::kSub, "sub", kElementwise, 2, 0, kNumbers, kLight},
    OpInfo{Op::kMul, "mul", kElementwise, 2, 0, kNumbers, kLight},
    OpInfo{Op::kDiv, "div", kElementwise, 2, 0, kNumbers, kLight},
    OpInfo{Op::kFmod, "fmod", kElementwise, 2, 0, kNumbers, kLight},
    OpInfo{Op::kPow, "pow", kElementwise, 2, 0, kNumbers, kLight},
    OpInfo{Op::kAtan2, "atan2", kElementwise, 2, 0, kFloats, kLight},
    OpInfo{Op::kCopysign, "copysign", kElementwise, 2, 0, kFloats, kLight},
    OpInfo{Op::kMax, "max", kElementwise, 2, 0, kOrdered, kLight},
    OpInfo{Op::kMin, "min", kElementwise, 2, 0, kOrdered, kLight},
    OpInfo{Op::kAnd, "and", kElementwise, 2, 0, kBits, kLight},
    OpInfo{Op::kOr, "or", kElementwise, 2, 0, kBits, kLight},
    OpInfo{Op::kXor, "xor", kElementwise, 2, 0, kBits, kLight},
    OpInfo{Op::kShl, "shl", kElementwise, 2, 0, kIntegers, kLight},
    OpInfo{Op::kShr, "shr", kElementwise, 2, 0, kIntegers, kLight},
    OpInfo{Op::kEq, "eq", kElementwise, 2, 0, kOrdered, kLight | kComparison},
    OpInfo{Op::kNe, "ne", kElementwise, 2, 0, kOrdered, kLight | kComparison},
    OpInfo{Op::kLt, "lt", kElementwise, 2, 0, kOrdered, kLight | kComparison},
    OpInfo{Op::kLe, "le", kElementwise, 2, 0, kOrdered, kLight | kComparison},
    OpInfo{Op::kReshape, "reshape", kMovement, 1, 0, kAnyType,
           kLight | kComposes},
    OpInfo{Op::kBroadcast, "broadcast", kMovement, 1, 0, kAnyType,
           kLight | kComposes},
    OpInfo{Op::kPermute, "permute", kMovement, 1, kAnyCount, kAnyType,
           kLight | kComposes},
    OpInfo{Op::kSlice, "slice", kMovement, 1, 3, kAnyType,
           kLight | kNeedsBounds},
    OpInfo{Op::kWindow, "window", kMovement, 1, 3, kAnyType,
           kLight | kNeedsBounds},
    OpInfo{Op::kUnpanels, "unpanels", kMovement, 1, 0, kAnyType, kLight},
    OpInfo{Op::kSum, "sum", kReduction, 1, kAnyCount, kNumbers,
           kPure | kFusible},
    OpInfo{Op::kProd, "prod", kReduction, 1, kAnyCount, kNumbers,
           kPure | kFusible},
    OpInfo{Op::kAmax, "amax", kReduction, 1, kAnyCount, kOrdered,
           kPure | kFusible},
    OpInfo{Op::kAmin, "amin", kReduction, 1, kAnyCount, kOrdered,
           kPure | kFusible},
    OpInfo{Op::kArgmax, "argmax", kReduction, 1, 1, kOrdered,
           kPure | kFusible | kGivesIndex},
    OpInfo{Op::kArgmin, "argmin", kReduction, 1, 1, kOrdered,
           kPure | kFusible | kGivesIndex},
    OpInfo{Op::kGather, "gather", kOther, 2, 1, kAnyType,
           kLight | kNeedsBounds},
    OpInfo{Op::kPad, "pad", kOther, 1, 2, kAnyType, kPure | kFusible},
    OpInfo{Op::kDequantize, "dequantize", kOther, 2, 0, kIntegers, kLight},
    OpInfo{Op::kPanels, "panels", kOther, 1, 0, kAnyType, kPure},
    OpInfo{Op::kConcat, "concat", kOther, kAnyCount, 1, kAnyType,
           kPure | kCheapToRecompute},
    OpInfo{Op::kUpdate, "update", kOther, 2, 3, kAnyType,
           kPure | kOverwrites | kNeedsBounds},
    OpInfo{Op::kScatter, "scatter", kOther, 3, 1, kAnyType,
           kPure | kOverwrites | kNeedsBounds},
    OpInfo{Op::kScan, "scan", kOther, 1, 1, kOrdered, kPure},
    OpInfo{Op::kArgsort, "argsort", kOther, 1, 2, kOrdered, kPure},
    OpInfo{Op::kMatmul, "matmul", kOther, 2, 0, kNumbers | kStorageFloats,
           kPure | kTakesEpilogue},
    OpInfo{Op::kMatmulPanels, "matmul_panels", kOther, kAnyCount, 0, kNumbers,
           kPure | kTakesEpilogue},
    OpInfo{Op::kAttention, "attention", kOther, kAnyCount, 1,
           kFloats | kStorageFloats, kPure},
    OpInfo{Op::kConvolution, "convolution", kOther, kAnyCount, 6, kFloats,
           kPure | kTakesEpilogue},
    OpInfo{Op::kWinogradPanels, "winograd_panels", kOther, 1, 0, kFloats,
           kPure},
    OpInfo{Op::kFft, "fft", kOther, kAnyCount, 1, kFloats, kPure},
    OpInfo{Op::kFftTables, "fft_tables", kOther, 0, 3, kFloats, kPure},
    OpInfo{Op::kCheck, "check", kEffect, 1, 0, kBooleans, kNoTraits},
    OpInfo{Op::kSetState, "set_state", kEffect, 1, 1, kAnyType, kNoTraits},
    OpInfo{Op::kExternal, "external", kEffect, kAnyCount, kAnyCount, kAnyType,
           kNoTraits},
    OpInfo{Op::kExtent, "extent", kEffect, 1, 0, kIntegers, kNoTraits},
    OpInfo{Op::kWithGradient, "with_gradient", kControl, kAnyCount, 0,
           kFloats | kStorageFloats, kNoTraits},
    OpInfo{Op::kCall, "call", kControl, kAnyCount, kAnyCount, kAnyType,
           kNoTraits},
    OpInfo{Op::kLoop, "loop", kControl, kAnyCount, 1, kAnyType, kNoTraits},
    OpInfo{Op::kIf, "if", kControl, kAnyCount, kAnyCount, kAnyType, kNoTraits},
    OpInfo{Op::kWhile, "while", kControl, kAnyCount, 0, kBooleans, kNoTraits},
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
