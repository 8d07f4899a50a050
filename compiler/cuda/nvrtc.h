// Builds CUDA kernels with the pinned NVRTC, which needs no GPU or driver.

#ifndef COMPILER_CUDA_NVRTC_H_
#define COMPILER_CUDA_NVRTC_H_

#include <string>
#include <vector>

#include "cache/client.h"
#include "compiler/base/environment.h"
#include "compiler/codegen/kernel.h"
#include "runtime/format/description.h"

namespace ingot::cuda {

// Empty images: a cubin for each architecture, such as "sm_90", and PTX of the
// newest for later cards. A name such as "compute_90" has no cubin.
// Throws UserError for a name that is not one.
std::vector<format::CudaImage> ImagesFor(const std::vector<std::string>& archs);

// The job that turns a kernel's source into the image's bytes.
cache::Job NvrtcJob(const Environment& cuda,
                    const codegen::KernelSource& kernel,
                    const format::CudaImage& image, bool allows_tf32);

}  // namespace ingot::cuda

#endif  // COMPILER_CUDA_NVRTC_H_
