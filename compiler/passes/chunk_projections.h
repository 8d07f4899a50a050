#ifndef COMPILER_PASSES_CHUNK_PROJECTIONS_H_
#define COMPILER_PASSES_CHUNK_PROJECTIONS_H_

#include "compiler/ir/ir.h"

namespace ingot::passes {

// Where a loop reads a product step by step, and nothing else reads it, cuts
// the loop into chunks that each compute their own part of the product. That
// part stays in the cache, and its memory does not grow with the loop's length.
// Leaves dead nodes behind.
void ChunkProjections(ir::Module& module);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_CHUNK_PROJECTIONS_H_
