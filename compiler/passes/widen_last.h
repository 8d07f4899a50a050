#ifndef COMPILER_PASSES_WIDEN_LAST_H_
#define COMPILER_PASSES_WIDEN_LAST_H_

#include "compiler/ir/ir.h"

namespace ingot::passes {

// Gives a product's narrow right operand one of two forms: a `cast` of views of
// halves or of i8, or for `f32` from i8 a `dequantize`, which takes in a scale
// for each column. Narrow filters become a view of such a matrix. Leaves dead
// nodes behind.
void WidenLast(ir::Module& module);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_WIDEN_LAST_H_
