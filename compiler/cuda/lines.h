#ifndef COMPILER_CUDA_LINES_H_
#define COMPILER_CUDA_LINES_H_

#include "compiler/codegen/kernel.h"
#include "compiler/cuda/part.h"

namespace ingot::cuda {

// Runs a `scan`, a `scatter` or an `argsort`, as codegen::WriteLines does.
Part LinesLaunch(const codegen::Graph& graph, const ir::Node& node, int target);

}  // namespace ingot::cuda

#endif  // COMPILER_CUDA_LINES_H_
