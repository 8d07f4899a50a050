// Gives depthwise convolutions a kernel of their own.

#ifndef COMPILER_PASSES_DEPTHWISE_CONVOLUTIONS_H_
#define COMPILER_PASSES_DEPTHWISE_CONVOLUTIONS_H_

#include "compiler/ir/ir.h"

namespace ingot::passes {

// Capture writes one as a sum over windows. Where its channels are last, and
// fill a panel, this makes it a `convolution` that has a filter for each.
void UseDepthwiseKernel(ir::Module& module);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_DEPTHWISE_CONVOLUTIONS_H_
