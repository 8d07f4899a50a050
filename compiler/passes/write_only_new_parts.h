// Lets a counted loop append in place to a tensor that grows.

#ifndef COMPILER_PASSES_WRITE_ONLY_NEW_PARTS_H_
#define COMPILER_PASSES_WRITE_ONLY_NEW_PARTS_H_

#include "compiler/ir/ir.h"

namespace ingot::passes {

// Capture keeps such a tensor at the start of a buffer of its final size, and
// stores it back whole after each `concat`. This writes only what the `concat`
// adds, and makes its result a view of the buffer.
void WriteOnlyNewParts(ir::Module& module);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_WRITE_ONLY_NEW_PARTS_H_
