#ifndef COMPILER_PASSES_SPLIT_REDUCTIONS_H_
#define COMPILER_PASSES_SPLIT_REDUCTIONS_H_

#include "compiler/ir/ir.h"

namespace ingot::passes {

// Makes a long reduction with few results, which would leave most of a GPU
// idle, into two: one over each part of the elements, and one over the parts.
void SplitReductions(ir::Module& module);

// The same for a CPU, whose threads would have nothing to share in a reduction
// of a whole tensor. Its parts are the tensor's rows, so it pads nothing.
void ReduceRowsFirst(ir::Module& module);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_SPLIT_REDUCTIONS_H_
