// Checks that a GPU makes by itself, so that the host need not wait for it.

#ifndef COMPILER_CUDA_ASSERTION_H_
#define COMPILER_CUDA_ASSERTION_H_

#include <string_view>

#include "compiler/cuda/part.h"

namespace ingot::cuda {

// For Opcode::kLoadOrAssertFlag. If its bool is false, the driver prints the
// message and fails all later work, so no result of the call can be read.
Kernel AssertionKernel(std::string_view message);

}  // namespace ingot::cuda

#endif  // COMPILER_CUDA_ASSERTION_H_
