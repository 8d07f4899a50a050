// Checks that the GPU makes for itself.

#ifndef COMPILER_CUDA_ASSERTION_H_
#define COMPILER_CUDA_ASSERTION_H_

#include <string>
#include <vector>

#include "compiler/cuda/part.h"

namespace ingot::cuda {

// Takes the address of a byte for each message. If one is 0, it aborts the
// GPU's work, and the driver prints the message.
Kernel AssertionKernel(const std::vector<std::string>& messages);

}  // namespace ingot::cuda

#endif  // COMPILER_CUDA_ASSERTION_H_
