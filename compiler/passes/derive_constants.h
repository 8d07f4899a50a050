#ifndef COMPILER_PASSES_DERIVE_CONSTANTS_H_
#define COMPILER_PASSES_DERIVE_CONSTANTS_H_

#include "compiler/ir/ir.h"

namespace ingot::passes {

// Moves what is computed from the weights alone into a new last function, which
// runs once for each set of weights, and leaves `derived` nodes in its place.
// Leaves dead nodes behind.
void DeriveConstants(ir::Module& module);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_DERIVE_CONSTANTS_H_
