#ifndef COMPILER_PASSES_CHUNK_STACK_PRODUCTS_H_
#define COMPILER_PASSES_CHUNK_STACK_PRODUCTS_H_

#include "compiler/ir/ir.h"

namespace ingot::passes {

// A weight's gradient is a product that sums over all the rows that a loop has
// stacked. Sums those in chunks, so that the transposed and the packed operand
// stay in the cache, and their memory does not grow with the loop's length.
void ChunkStackProducts(ir::Module& module);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_CHUNK_STACK_PRODUCTS_H_
