// Products of a single row: see row_product.inc.

#ifndef COMPILER_CUDA_ROW_PRODUCTS_H_
#define COMPILER_CUDA_ROW_PRODUCTS_H_

#include "compiler/cuda/products.h"

namespace ingot::cuda {

// A size that is 1 in the calls in which RowPart suits the product, else 0.
ir::Size IsRowProduct(const codegen::Graph& graph, const ir::Node& product);

// Whether each block can afford to compute the row for itself.
bool CanComputeRow(const codegen::Graph& graph, const ir::Node& product);

// Block i computes columns from 16 * i on.
Part RowPart(const codegen::Graph& graph, const lower::Product& product);

}  // namespace ingot::cuda

#endif  // COMPILER_CUDA_ROW_PRODUCTS_H_
