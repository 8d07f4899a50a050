// Runs kernels on the CPU.

#ifndef INGOT_RUNTIME_INTERNAL_CPU_BACKEND_H_
#define INGOT_RUNTIME_INTERNAL_CPU_BACKEND_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/internal/backend.h"

namespace ingot::internal {

// `kernels` are the entry points' addresses. `cpus` is UsableCpus().
std::unique_ptr<Backend> NewCpuBackend(std::vector<int64_t> kernels,
                                       int threads, int cpus);

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_INTERNAL_CPU_BACKEND_H_
