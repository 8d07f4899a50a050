#ifndef COMPILER_PASSES_EXPAND_PRODUCTS_H_
#define COMPILER_PASSES_EXPAND_PRODUCTS_H_

#include "compiler/ir/ir.h"
#include "compiler/target/target.h"

namespace ingot::passes {

// A right operand is padded to whole panels. With this many columns that at
// most doubles it, and with at most this many rows it takes little memory.
inline constexpr int64_t kHalfPanel = format::kPanelWidth / 2;
inline constexpr int64_t kMostPaddedRows = int64_t{1} << 16;

// Spells what the target's kernels lack as elementwise nodes and reductions:
// products of other types than f32 that have or fill no tile, and attention
// over wide or empty heads.
void ExpandUnusualProducts(ir::Module& module, const Target& target);

// Likewise for products whose panels would be much larger than both operands.
void ExpandThinProducts(ir::Module& module);

// Likewise for products that would leave a square tile nearly empty.
void ExpandFlatProducts(ir::Module& module);

// Builds an `attention`'s [B, H, L, S] weights of the values.
ir::Value AttentionWeights(const ir::Node& attention, ir::Builder& builder);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_EXPAND_PRODUCTS_H_
