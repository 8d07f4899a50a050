#ifndef COMPILER_LOWER_LOWER_H_
#define COMPILER_LOWER_LOWER_H_

#include "compiler/cuda/tile_table.h"
#include "compiler/ir/ir.h"
#include "compiler/lower/steps.h"
#include "runtime/format/blas_product.h"

namespace ingot::lower {

enum class Device : uint8_t { kCpu, kCuda };

// How CUDA computes products.
struct CudaOptions {
  // The most that plans may rely on cuBLASLt.
  format::BlasUse blas = format::BlasUse::kNone;
  cuda::TileTable tiles = cuda::DefaultTileTable();
};

// Lowers a function that has been through the device's passes.
Procedure Lower(const ir::Function& function, Device device,
                const CudaOptions& cuda, KernelTable& kernels);

}  // namespace ingot::lower

#endif  // COMPILER_LOWER_LOWER_H_
