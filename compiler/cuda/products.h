// What the kernels of matrix products, convolutions among them, have in common.

#ifndef COMPILER_CUDA_PRODUCTS_H_
#define COMPILER_CUDA_PRODUCTS_H_

#include <span>

#include "compiler/codegen/kernel.h"
#include "compiler/cuda/operands.h"
#include "compiler/lower/emitter.h"

namespace ingot::cuda {

// A product is `batch` times [rows, depth] by [depth, columns].
struct ProductSizes {
  ProductSizes(const codegen::Graph& graph, const ir::Node& product);

  ir::Shape batch_axes;
  ir::Shape row_axes;
  ir::Size batch;
  ir::Size rows;
  ir::Size columns;
  ir::Size depth;
};

// As [batch, rows, depth] and [batch, columns, depth], wide as memory has them.
inline constexpr int kDepthAxis = 2;
Operand LeftOperand(const codegen::Graph& graph, const ir::Node& product);
Operand RightOperand(const codegen::Graph& graph, const ir::Node& product);

// Whether the epilogue of one sibling reads another's result.
bool AreChained(const codegen::Graph& graph,
                std::span<const lower::Product> siblings);

// The lambda `finish`, which takes a batch, a row, a column and 4 sums.
void WriteEpilogue(Nest& nest, const codegen::Graph& graph,
                   const lower::Product& product);

}  // namespace ingot::cuda

#endif  // COMPILER_CUDA_PRODUCTS_H_
