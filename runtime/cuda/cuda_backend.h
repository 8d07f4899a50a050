// Runs kernels on an NVIDIA GPU.

#ifndef INGOT_RUNTIME_CUDA_CUDA_BACKEND_H_
#define INGOT_RUNTIME_CUDA_CUDA_BACKEND_H_

#include <memory>
#include <string_view>

#include "runtime/format/metadata.h"
#include "runtime/internal/backend.h"
#include "runtime/status.h"

namespace ingot::cuda {

// Loads every kernel onto GPU `ordinal`. `images` is the CUDA section.
Result<std::unique_ptr<internal::Backend>> NewCudaBackend(
    const format::Metadata& metadata, std::string_view images, int ordinal);

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_CUDA_BACKEND_H_
