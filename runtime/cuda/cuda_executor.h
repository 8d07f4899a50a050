// One instance's stream and memory on a GPU.

#ifndef RUNTIME_CUDA_CUDA_EXECUTOR_H_
#define RUNTIME_CUDA_CUDA_EXECUTOR_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>

#include "runtime/cuda/gpu.h"
#include "runtime/internal/backend.h"
#include "runtime/status.h"

namespace ingot::cuda {

struct LoadedKernel {
  std::string name;
  Handle module = nullptr;
  Handle function = nullptr;
  // A launch with more shared memory must first ask the driver for it.
  mutable std::mutex shared_limit_mutex;
  mutable int64_t shared_limit = 0;
};

// `kernels` must outlive the executor.
Result<std::unique_ptr<internal::Executor>> NewCudaExecutor(
    const std::shared_ptr<const Gpu>& gpu,
    const std::deque<LoadedKernel>& kernels);

}  // namespace ingot::cuda

#endif  // RUNTIME_CUDA_CUDA_EXECUTOR_H_
