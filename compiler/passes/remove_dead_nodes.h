#ifndef COMPILER_PASSES_REMOVE_DEAD_NODES_H_
#define COMPILER_PASSES_REMOVE_DEAD_NODES_H_

#include "compiler/ir/ir.h"

namespace ingot::passes {

// Removes nodes that have no effect and that nothing reads, and likewise the
// results of loops and branches.
void RemoveDeadNodes(ir::Module& module);
void RemoveDeadNodesIn(const ir::Function& function, ir::Region& region);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_REMOVE_DEAD_NODES_H_
