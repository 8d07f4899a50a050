// Large matrix products that cuBLASLt computes.

#ifndef COMPILER_CUDA_BLAS_CALLS_H_
#define COMPILER_CUDA_BLAS_CALLS_H_

#include "compiler/lower/writer.h"

namespace ingot::cuda {

// A size that is 1 in the calls in which cuBLASLt suits the product, else 0.
ir::Size SuitsBlas(const codegen::Graph& graph, const ir::Node& product);

// The library adds a bias and rounds to halves. Any more of the epilogue is a
// second kernel.
void CallBlas(lower::Writer& writer, const lower::Product& product,
              bool allows_tf32);

}  // namespace ingot::cuda

#endif  // COMPILER_CUDA_BLAS_CALLS_H_
