#ifndef COMPILER_PASSES_QUANTIZE_WEIGHTS_H_
#define COMPILER_PASSES_QUANTIZE_WEIGHTS_H_

#include "compiler/ir/ir.h"

namespace ingot::passes {

// A weight's `quantization` arrives as a wish. It is granted to the matrices of
// products, the filters of convolutions and tables of embeddings, if they are
// frozen and get smaller by it. Needs WidenLast before, and Simplify after.
void QuantizeWeights(ir::Module& module);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_QUANTIZE_WEIGHTS_H_
