#ifndef COMPILER_PASSES_REMOVE_DEAD_NODES_H_
#define COMPILER_PASSES_REMOVE_DEAD_NODES_H_

#include "compiler/ir/ir.h"

namespace ingot::passes {

// Removes nodes that have no effect and that nothing reads.
void RemoveDeadNodes(ir::Module& module);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_REMOVE_DEAD_NODES_H_
