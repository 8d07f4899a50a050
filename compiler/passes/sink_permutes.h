#ifndef COMPILER_PASSES_SINK_PERMUTES_H_
#define COMPILER_PASSES_SINK_PERMUTES_H_

#include "compiler/ir/ir.h"

namespace ingot::passes {

// Moves each `permute` that changes the innermost axis below the nodes that can
// work in either order. Between two convolutions it then meets its inverse, so
// a whole network keeps its channels last. Needs Simplify before and after.
void SinkPermutes(ir::Module& module);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_SINK_PERMUTES_H_
