// Reverse-mode differentiation of regions, and of the nodes that have them.

#ifndef COMPILER_AUTODIFF_REVERSE_H_
#define COMPILER_AUTODIFF_REVERSE_H_

#include "compiler/autodiff/gradients.h"

namespace ingot::autodiff {

// Passes the gradients that were added to the region's values on to its
// parameters and leaves, and to the values around it. The new nodes read the
// region's values directly. Its loops gain results for what they save, and its
// `with_gradient` nodes go.
void ReverseRegion(ir::Region& region, Gradients& sums);

// Adds to `before` the first values of what the loop now also carries.
void ReverseLoop(ir::Node& loop, Gradients& sums, ir::Builder& before);

// The backward pass repeats the side that was taken, so nothing is saved.
void ReverseBranch(ir::Node& branch, Gradients& sums);

}  // namespace ingot::autodiff

#endif  // COMPILER_AUTODIFF_REVERSE_H_
