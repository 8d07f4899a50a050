// Fused attention.

#ifndef COMPILER_CUDA_ATTENTION_H_
#define COMPILER_CUDA_ATTENTION_H_

#include "compiler/codegen/kernel.h"
#include "compiler/cuda/part.h"

namespace ingot::cuda {

// Uses tensor cores if query, key and value were all widened from one type.
Kernel AttentionKernel(const codegen::Graph& graph, const ir::Node& attention,
                       int target);

}  // namespace ingot::cuda

#endif  // COMPILER_CUDA_ATTENTION_H_
