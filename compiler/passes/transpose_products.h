#ifndef COMPILER_PASSES_TRANSPOSE_PRODUCTS_H_
#define COMPILER_PASSES_TRANSPOSE_PRODUCTS_H_

#include "compiler/ir/ir.h"

namespace ingot::passes {

// Computes `w @ x` as the transpose of `x.mT @ w.T` where the weight is narrow
// or is to be quantised, since kernels widen only their right operand.
void TransposeProducts(ir::Module& module);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_TRANSPOSE_PRODUCTS_H_
