#ifndef COMPILER_PASSES_INLINE_CALLS_H_
#define COMPILER_PASSES_INLINE_CALLS_H_

#include "compiler/ir/ir.h"

namespace ingot::passes {

// Leaves no `call`, and empties the functions that are not entries. Repeated
// layers still compile once, because equal kernels have equal keys.
void InlineCalls(ir::Module& module);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_INLINE_CALLS_H_
