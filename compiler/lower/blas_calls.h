// Large matrix products that cuBLASLt computes.

#ifndef COMPILER_LOWER_BLAS_CALLS_H_
#define COMPILER_LOWER_BLAS_CALLS_H_

#include "compiler/lower/writer.h"

namespace ingot::lower {

// A size that is 1 in the calls in which cuBLASLt suits the product, else 0.
ir::Size SuitsBlas(const codegen::Graph& graph, const ir::Node& product);

// Computes `value`, which is `product`'s result or the end of its epilogue.
void CallBlas(Writer& writer, const ir::Node& product, ir::Value value,
              int target, bool allows_tf32);

}  // namespace ingot::lower

#endif  // COMPILER_LOWER_BLAS_CALLS_H_
