#ifndef COMPILER_PASSES_DERIVE_CONSTANTS_H_
#define COMPILER_PASSES_DERIVE_CONSTANTS_H_

#include "compiler/ir/ir.h"
#include "compiler/target/target.h"

namespace ingot::passes {

// Moves what is computed from the weights alone into a new last function, which
// runs once for each set of weights, and leaves `derived` nodes in its place.
// If kernels widen freely, a widened weight stays in the call. So does a
// trainable weight on a GPU, where the host cannot see it change. Leaves dead
// nodes behind.
void DeriveConstants(ir::Module& module, const Target& target);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_DERIVE_CONSTANTS_H_
