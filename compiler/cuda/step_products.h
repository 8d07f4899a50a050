// A matrix product inside a persistent loop, where a block has one row.

#ifndef COMPILER_CUDA_STEP_PRODUCTS_H_
#define COMPILER_CUDA_STEP_PRODUCTS_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "compiler/codegen/kernel.h"
#include "compiler/cuda/part.h"
#include "compiler/cuda/products.h"

namespace ingot::cuda {

// Its parts see `row`, and `product`: an object of its type.
class StepProduct {
 public:
  // The product is by one matrix, of constant sizes above 0.
  StepProduct(const codegen::Graph& graph, const ir::Node& node);

  static std::string_view Library();
  std::string Type() const;
  int64_t WeightsPerThread() const { return WeightsPerThread(slices_); }

  // Loads the matrix into registers.
  Part Keep() const;
  // Whether Sum first copies the row to shared memory of its own.
  bool StagesRow(const RowBuffers& on_chip) const;
  Part Sum(bool is_kept, const RowBuffers& on_chip) const;
  // Computes `value`, which is the result or the end of its epilogue. A column
  // has the same thread in all products of one type.
  Part Finish(ir::Value value, int target, const RowBuffers& on_chip) const;

 private:
  int64_t WeightsPerThread(int64_t slices) const;

  const codegen::Graph& graph_;
  const ir::Node& node_;
  ProductSizes sizes_;
  int64_t slices_ = 1;
};

}  // namespace ingot::cuda

#endif  // COMPILER_CUDA_STEP_PRODUCTS_H_
