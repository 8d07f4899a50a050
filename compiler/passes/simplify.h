#ifndef COMPILER_PASSES_SIMPLIFY_H_
#define COMPILER_PASSES_SIMPLIFY_H_

#include "compiler/ir/ir.h"

namespace ingot::passes {

// Folds views, constants and decided branches, shrinks work on broadcast
// values, and shares equal nodes. Never changes a number. Leaves dead nodes
// behind.
void Simplify(ir::Module& module);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_SIMPLIFY_H_
