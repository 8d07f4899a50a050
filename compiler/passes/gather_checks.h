#ifndef COMPILER_PASSES_GATHER_CHECKS_H_
#define COMPILER_PASSES_GATHER_CHECKS_H_

#include "compiler/ir/ir.h"

namespace ingot::passes {

// Puts checks next to each other, in their order, right after what they need
// and before all else. A GPU then waits once for them, and a cache is written
// only when the call can no longer fail, and so in place. Nothing moves past a
// loop, a branch or another effect.
void GatherChecks(ir::Module& module);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_GATHER_CHECKS_H_
