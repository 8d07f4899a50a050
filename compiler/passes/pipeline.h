// The order of the passes. The IR is verified after each.

#ifndef COMPILER_PASSES_PIPELINE_H_
#define COMPILER_PASSES_PIPELINE_H_

#include "compiler/ir/ir.h"

namespace ingot::passes {

// What both devices share, the weights' layouts above all. Runs first.
void RunCommonPasses(ir::Module& module);
void RunCpuPasses(ir::Module& module);
void RunCudaPasses(ir::Module& module);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_PIPELINE_H_
