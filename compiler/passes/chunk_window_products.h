#ifndef COMPILER_PASSES_CHUNK_WINDOW_PRODUCTS_H_
#define COMPILER_PASSES_CHUNK_WINDOW_PRODUCTS_H_

#include "compiler/ir/ir.h"

namespace ingot::passes {

// A grouped or 3-D convolution is a product whose left operand is sliding
// windows. Copied out whole, those would take the input's memory once for each
// tap, so this multiplies them a chunk of rows at a time.
void ChunkWindowProducts(ir::Module& module);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_CHUNK_WINDOW_PRODUCTS_H_
