// Builds CUDA kernels with the pinned NVRTC, which needs no GPU or driver.

#ifndef COMPILER_CUDA_NVRTC_H_
#define COMPILER_CUDA_NVRTC_H_

#include "cache/client.h"
#include "compiler/base/environment.h"
#include "compiler/codegen/kernel.h"
#include "compiler/target/target.h"

namespace ingot::cuda {

// The job that turns a kernel's source into a cubin or PTX.
cache::Job NvrtcJob(const Environment& cuda,
                    const codegen::KernelSource& kernel, const Target& target,
                    bool allows_tf32);

}  // namespace ingot::cuda

#endif  // COMPILER_CUDA_NVRTC_H_
