// The derivatives of operators that have no regions. Each rule passes `g`, the
// gradient of a node's result, on to the node's operands.

#ifndef COMPILER_AUTODIFF_RULES_H_
#define COMPILER_AUTODIFF_RULES_H_

#include "compiler/autodiff/gradients.h"

namespace ingot::autodiff {

void ReverseElementwise(const ir::Node& node, const Array& g, Gradients& sums);

// Movement, reductions, scans and indexing.
void ReverseArrangement(const ir::Node& node, const Array& g, Gradients& sums);

// `matmul`, `convolution`, `attention` and `fft`.
void ReverseProduct(const ir::Node& node, const Array& g, Gradients& sums);

// Capture refuses these at the user's line, so only a foreign graph gets here.
[[noreturn]] void ThrowNoDerivative(const ir::Node& node);

}  // namespace ingot::autodiff

#endif  // COMPILER_AUTODIFF_RULES_H_
