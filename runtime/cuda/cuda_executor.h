// One instance's stream and memory on a GPU.

#ifndef INGOT_RUNTIME_CUDA_CUDA_EXECUTOR_H_
#define INGOT_RUNTIME_CUDA_CUDA_EXECUTOR_H_

#include <memory>
#include <vector>

#include "runtime/cuda/blas_library.h"
#include "runtime/cuda/gpu.h"
#include "runtime/cuda/launch_queue.h"
#include "runtime/internal/backend.h"
#include "runtime/status.h"

namespace ingot::cuda {

// `kernels` must outlive the executor. `blas` is null if no plan needs it.
Result<std::unique_ptr<internal::Executor>> NewCudaExecutor(
    const std::shared_ptr<const Gpu>& gpu,
    const std::vector<LoadedKernel>& kernels, const blas::Library* blas);

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_CUDA_EXECUTOR_H_
