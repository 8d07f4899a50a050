// The ways in which a `convolution` is run.

#ifndef COMPILER_PASSES_CONVOLUTIONS_H_
#define COMPILER_PASSES_CONVOLUTIONS_H_

#include "compiler/ir/ir.h"

namespace ingot::passes {

// Makes each 1x1 convolution that skips and pads nothing a matrix product.
void ExpandPointwiseConvolutions(ir::Module& module);

// Spells every convolution as windows and a matrix product.
void ExpandConvolutions(ir::Module& module);

// Gives each convolution its filters as convolution kernels read them.
void PackFilters(ir::Module& module);

// Builds what each pixel of the result reads, as [groups, pixels, Y * X * C].
ir::Value WindowsByGroup(const ir::Node& convolution, ir::Builder& builder);

// Fills the panels of a convolution that has very few filters.
void SpreadFewFilters(ir::Module& module);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_CONVOLUTIONS_H_
