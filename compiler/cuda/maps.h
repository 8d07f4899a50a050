// Kernels that compute a value element by element, reductions included.

#ifndef COMPILER_CUDA_MAPS_H_
#define COMPILER_CUDA_MAPS_H_

#include <optional>

#include "compiler/codegen/kernel.h"
#include "compiler/cuda/part.h"

namespace ingot::cuda {

Part MapLaunch(const codegen::Graph& graph, ir::Value value,
               const codegen::View& target);

// For one block: the elements at index `row` of `row_axis`, or all of them if
// there is no such axis. Gives nothing if they may be too much for a block.
std::optional<Part> MapPart(const codegen::Graph& graph, ir::Value value,
                            const codegen::View& target,
                            std::optional<int> row_axis,
                            const RowBuffers& on_chip);

// Unlike the driver's copy, it can join the other kernels in a graph.
Part CopyLaunch(int target, int source, const ir::Size& bytes);

}  // namespace ingot::cuda

#endif  // COMPILER_CUDA_MAPS_H_
