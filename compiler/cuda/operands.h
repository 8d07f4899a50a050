// How products and attention read their operands and store their results:
// through any views, so a convolution's windows are never stored.

#ifndef COMPILER_CUDA_OPERANDS_H_
#define COMPILER_CUDA_OPERANDS_H_

#include <functional>
#include <string>
#include <string_view>

#include "compiler/cuda/nest.h"

namespace ingot::cuda {

// From a lambda's coordinates to the index of a value.
using Placement = std::function<Index(const Index&)>;

// The lambda `name`, which gives 4 neighbours of `value` along `wide_axis`.
void WriteReader(Nest& nest, const std::string& name,
                 const codegen::Graph& graph, ir::Value value,
                 const ir::Shape& extents, int wide_axis,
                 const Placement& place);

// The lambda `finish`, which stores `value`, given 4 neighbours of `source`.
void WriteFinisher(Nest& nest, const codegen::Graph& graph, ir::Value source,
                   ir::Value value, int target, const ir::Shape& extents,
                   const Placement& place);

// The source of formats.inc, and its name for a type.
std::string_view Formats();
const char* FormatOf(DType dtype);

}  // namespace ingot::cuda

#endif  // COMPILER_CUDA_OPERANDS_H_
