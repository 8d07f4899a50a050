// Lets a loop append in place to a tensor that grows along any axis.

#ifndef COMPILER_PASSES_GROW_FIRST_AXES_H_
#define COMPILER_PASSES_GROW_FIRST_AXES_H_

#include "compiler/ir/ir.h"

namespace ingot::passes {

// Where a loop lengthens a carried value by `concat` along a later axis, as for
// a key-value cache, carries it with that axis first. That makes the `concat`
// an append. Needs Simplify after it.
void GrowFirstAxes(ir::Module& module);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_GROW_FIRST_AXES_H_
