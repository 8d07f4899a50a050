// One instance's stream and memory on a GPU.

#ifndef RUNTIME_CUDA_CUDA_EXECUTOR_H_
#define RUNTIME_CUDA_CUDA_EXECUTOR_H_

#include <deque>
#include <memory>

#include "runtime/cuda/gpu.h"
#include "runtime/cuda/launch_queue.h"
#include "runtime/internal/backend.h"
#include "runtime/status.h"

namespace ingot::cuda {

// `kernels` must outlive the executor.
Result<std::unique_ptr<internal::Executor>> NewCudaExecutor(
    const std::shared_ptr<const Gpu>& gpu,
    const std::deque<LoadedKernel>& kernels);

}  // namespace ingot::cuda

#endif  // RUNTIME_CUDA_CUDA_EXECUTOR_H_
