// Lowers to CUDA kernels, and to calls of cuBLASLt.

#ifndef COMPILER_CUDA_EMITTER_H_
#define COMPILER_CUDA_EMITTER_H_

#include <memory>
#include <vector>

#include "compiler/cuda/tile_table.h"
#include "compiler/lower/emitter.h"
#include "compiler/target/target.h"
#include "runtime/format/blas_product.h"

namespace ingot::cuda {

struct ProductOptions {
  // The most that plans may rely on cuBLASLt.
  format::BlasUse blas = format::BlasUse::kNone;
  TileTable tiles;
};

// Its arguments must outlive it.
std::unique_ptr<lower::Emitter> NewEmitter(lower::Writer& writer,
                                           const std::vector<Target>& cards,
                                           const ProductOptions& options);

}  // namespace ingot::cuda

#endif  // COMPILER_CUDA_EMITTER_H_
