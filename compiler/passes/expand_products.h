#ifndef COMPILER_PASSES_EXPAND_PRODUCTS_H_
#define COMPILER_PASSES_EXPAND_PRODUCTS_H_

#include "compiler/ir/ir.h"

namespace ingot::passes {

// The widest attention head that the CPU library's stack buffers hold.
inline constexpr int64_t kMaxHeadWidth = 256;
// The widest whose tiles fit in a CUDA block's shared memory.
inline constexpr int64_t kMaxCudaHeadWidth = 128;

// Spells what the CPU library lacks as elementwise nodes and reductions:
// products that are not f32, and attention over wide or empty heads.
void ExpandUnusualProducts(ir::Module& module);

// The same for CUDA, which also expands products too thin for a tile.
void ExpandProductsForCuda(ir::Module& module);

// Builds an `attention`'s [B, H, L, S] weights of the values.
ir::Value AttentionWeights(const ir::Node& attention, ir::Builder& builder);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_EXPAND_PRODUCTS_H_
