#ifndef COMPILER_PASSES_EXPAND_PRODUCTS_H_
#define COMPILER_PASSES_EXPAND_PRODUCTS_H_

#include "compiler/ir/ir.h"

namespace ingot::passes {

// The widest attention head that the CPU library's stack buffers hold.
inline constexpr int64_t kMaxHeadWidth = 256;

// Rewrites every `matmul` and `attention` as elementwise nodes and reductions.
void ExpandProducts(ir::Module& module);

// Expands only what the CPU library lacks: products that are not f32, and
// attention over wide or empty heads.
void ExpandUnusualProducts(ir::Module& module);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_EXPAND_PRODUCTS_H_
