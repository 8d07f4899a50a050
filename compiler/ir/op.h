// The primitive operators. docs/ir.md gives their meaning.

#ifndef COMPILER_IR_OP_H_
#define COMPILER_IR_OP_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "runtime/dtype.h"

namespace ingot::ir {

// clang-format off
enum class Op : uint8_t {
  kWeight, kScales, kState, kDerived, kEmpty, kFill, kSize, kIota,
  kCast, kSelect, kNeg, kAbs, kNot,
  kSqrt, kExp, kExpm1, kLog, kLog1p, kTanh, kSigmoid, kErf, kErfc, kLgamma,
  kSin, kCos, kTan, kAsin, kAcos, kAtan, kSinh, kCosh, kAsinh, kAcosh, kAtanh,
  kFloor, kCeil, kTrunc, kRound,
  kAdd, kSub, kMul, kDiv, kFmod, kPow, kAtan2, kCopysign, kMax, kMin,
  kAnd, kOr, kXor, kShl, kShr, kEq, kNe, kLt, kLe,
  kReshape, kBroadcast, kPermute, kSlice, kWindow, kUnpanels,
  kSum, kProd, kAmax, kAmin, kArgmax, kArgmin,
  kGather, kPad, kDequantize, kPanels, kConcat, kUpdate, kScatter, kScan, kArgsort,
  kMatmul, kMatmulPanels, kAttention, kConvolution, kWinogradPanels,
  kFft, kFftTables,
  kCheck, kSetState, kExternal, kExtent,
  kWithGradient, kCall, kLoop, kIf, kWhile,
};
// clang-format on

enum class OpKind : uint8_t {
  kLeaf,
  kElementwise,
  kMovement,  // Only renumbers its operand's elements.
  kReduction,
  kOther,
  kEffect,
  kControl,
};

// Sets of element types.
enum TypeSet : uint8_t {
  kFloats = 1,
  kIntegers = 2,
  kBooleans = 4,
  kStorageFloats = 8,
  kNumbers = kFloats | kIntegers,
  kOrdered = kNumbers | kBooleans,
  kAnyType = kOrdered | kStorageFloats,
};
TypeSet TypeSetOf(DType dtype);

// What passes may ask of an operator. The table in op.cc gives each its own, so
// nothing depends on the order of Op or of OpKind.
enum Trait : uint16_t {
  // It has one result, no regions and no effect.
  kPure = 1 << 0,
  // The kernel that reads it can compute it, an element at a time.
  kFusible = 1 << 1,
  // A backward pass may compute it again, rather than keep its result.
  kCheapToRecompute = 1 << 2,
  // It gives bools, whatever its operands' type.
  kComparison = 1 << 3,
  // A reduction that gives a position, so the order of its terms shows.
  kGivesIndex = 1 << 4,
  // Two of it in a row are one.
  kComposes = 1 << 5,
  // Its kernel can apply the elementwise nodes that follow.
  kTakesEpilogue = 1 << 6,
  // It gives its first operand with a part replaced, so it may work in place.
  kOverwrites = 1 << 7,
  // It reads or writes at positions that an enclosing loop or an earlier check
  // may be keeping in bounds.
  kNeedsBounds = 1 << 8,
};

inline constexpr int kAnyCount = -1;

struct OpInfo {
  Op op;
  std::string_view name;
  OpKind kind;
  int operands;
  int sizes;
  int accepts;  // The TypeSet of the first operand.
  int traits;
};

const OpInfo& Info(Op op);
std::optional<Op> FindOp(std::string_view name);

inline bool Has(Op op, Trait trait) { return (Info(op).traits & trait) != 0; }

}  // namespace ingot::ir

#endif  // COMPILER_IR_OP_H_
