#ifndef COMPILER_PASSES_EXPAND_PRODUCTS_H_
#define COMPILER_PASSES_EXPAND_PRODUCTS_H_

#include "compiler/ir/ir.h"

namespace ingot::passes {

// The widest attention head that the CPU library's stack buffers hold.
inline constexpr int64_t kMaxHeadWidth = 256;
// The widest whose tiles fit in a CUDA block's shared memory.
inline constexpr int64_t kMaxCudaHeadWidth = 128;

// A right operand is padded to whole panels. With this many columns that at
// most doubles it, and with at most this many rows it takes little memory.
inline constexpr int64_t kHalfPanel = format::kPanelWidth / 2;
inline constexpr int64_t kMostPaddedRows = int64_t{1} << 16;

// Spells what the CPU library lacks as elementwise nodes and reductions:
// products that are not f32, and attention over wide or empty heads.
void ExpandUnusualProducts(ir::Module& module);

// Likewise for products whose panels would be much larger than both operands.
void ExpandThinProducts(ir::Module& module);

// Both for CUDA, where a thin product is one that would leave a tile empty.
void ExpandProductsForCuda(ir::Module& module);

// Builds an `attention`'s [B, H, L, S] weights of the values.
ir::Value AttentionWeights(const ir::Node& attention, ir::Builder& builder);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_EXPAND_PRODUCTS_H_
