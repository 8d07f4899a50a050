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

// A value as a hand-written kernel sees it.
struct Operand {
  ir::Value value = 0;
  ir::Shape extents;
  Placement place;
  int wide_axis = 0;  // Along which it takes neighbours.
};

// Whether `value` costs so little that a kernel may compute it at each read.
bool IsCheapToRead(const codegen::Graph& graph, ir::Value value);

// Whether its neighbours in memory lie along `axis`, and not along its wide
// one.
bool LiesAlong(const codegen::Graph& graph, const Operand& operand, int axis);

// Whether it is a matrix in panels, and takes its neighbours across one.
bool IsInPanels(const codegen::Graph& graph, const Operand& operand);

// Whether it lies in whole chunks of 16 bytes, which need no arithmetic.
bool HasChunks(const codegen::Graph& graph, const Operand& operand);

// The lambda `name`, which gives 4 neighbours.
void WriteReader(Nest& nest, const std::string& name,
                 const codegen::Graph& graph, const Operand& operand);
// The same, unless the operand has chunks. Then the lambda locates one.
void WriteLocator(Nest& nest, const std::string& name,
                  const codegen::Graph& graph, const Operand& operand);

// The lambda `finish`, which stores `value`, given 4 neighbours of `source`.
void WriteFinisher(Nest& nest, const codegen::Graph& graph, ir::Value source,
                   ir::Value value, int target, const ir::Shape& extents,
                   const Placement& place);

// The sources of slabs.inc and fragments.inc, and their name for a type.
std::string_view Slabs();
std::string_view Fragments();
const char* FormatOf(DType dtype);

}  // namespace ingot::cuda

#endif  // COMPILER_CUDA_OPERANDS_H_
