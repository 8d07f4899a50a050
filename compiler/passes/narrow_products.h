#ifndef COMPILER_PASSES_NARROW_PRODUCTS_H_
#define COMPILER_PASSES_NARROW_PRODUCTS_H_

#include "compiler/ir/ir.h"

namespace ingot::passes {

// Where both operands of a `matmul` are views of f16, or of bf16, that was
// widened, multiplies the halves themselves. The result stays f32, and so the
// same. An `attention` of such operands becomes one of halves if its result is
// only ever rounded to them, as eager's is. Leaves dead nodes behind.
void NarrowProducts(ir::Module& module);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_NARROW_PRODUCTS_H_
