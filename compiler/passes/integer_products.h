#ifndef COMPILER_PASSES_INTEGER_PRODUCTS_H_
#define COMPILER_PASSES_INTEGER_PRODUCTS_H_

#include "compiler/ir/ir.h"
#include "compiler/target/target.h"

namespace ingot::passes {

// Rounds each row of the left operand of a product by an int8-dynamic weight to
// whole multiples of a scale of its own. Where the target has the kernel, those
// products, and i32 ones of operands that were i8, multiply bytes.
void UseIntegerProducts(ir::Module& module, const Target& target);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_INTEGER_PRODUCTS_H_
