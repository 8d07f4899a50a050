#ifndef COMPILER_PASSES_USE_PADS_H_
#define COMPILER_PASSES_USE_PADS_H_

#include "compiler/ir/ir.h"

namespace ingot::passes {

// Turns a `concat` that only adds a constant border into a `pad`, which needs
// no memory. Leaves the last axis alone: a test there would defeat vectorising.
void UsePads(ir::Module& module);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_USE_PADS_H_
