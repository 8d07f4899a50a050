// Elementwise operators that ONNX lacks, defines otherwise than PyTorch, or
// that ONNX Runtime has only for some types.

#ifndef COMPILER_ONNX_FORMULAS_H_
#define COMPILER_ONNX_FORMULAS_H_

#include "compiler/ir/ir.h"
#include "compiler/onnx/builder.h"

namespace ingot::onnx {

// kOmitted if the operator has no formula in this type. One with a single
// operand ignores `y`.
Id WriteFormula(Builder& builder, ir::Op op, DType dtype, Id x, Id y);

}  // namespace ingot::onnx

#endif  // COMPILER_ONNX_FORMULAS_H_
