// Matrix products, convolutions among them.

#ifndef COMPILER_CUDA_PRODUCTS_H_
#define COMPILER_CUDA_PRODUCTS_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/codegen/kernel.h"
#include "compiler/cuda/part.h"
#include "compiler/cuda/tile_table.h"

namespace ingot::cuda {

// Whether `value` costs so little that a kernel may compute it at each read.
bool IsCheapToRead(const codegen::Graph& graph, ir::Value value);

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

// The first kernel whose condition is not 0 runs. The last one's is 1.
struct Choice {
  ir::Size condition;
  Kernel kernel;
};

// Computes `value`, which is `product`'s result or the end of its epilogue.
std::vector<Choice> ProductKernels(const codegen::Graph& graph,
                                   const ir::Node& product, ir::Value value,
                                   int target, const TileTable& table);

}  // namespace ingot::cuda

#endif  // COMPILER_CUDA_PRODUCTS_H_
