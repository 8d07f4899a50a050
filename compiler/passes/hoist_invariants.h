#ifndef COMPILER_PASSES_HOIST_INVARIANTS_H_
#define COMPILER_PASSES_HOIST_INVARIANTS_H_

#include "compiler/ir/ir.h"

namespace ingot::passes {

// Moves nodes that are the same in every iteration out of their loop.
void HoistInvariants(ir::Module& module);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_HOIST_INVARIANTS_H_
