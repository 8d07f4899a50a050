// Builds CUDA kernels with the pinned NVRTC, which needs no GPU or driver.

#ifndef COMPILER_CUDA_NVRTC_H_
#define COMPILER_CUDA_NVRTC_H_

#include <cstdint>
#include <string>

#include "cache/client.h"
#include "compiler/base/environment.h"
#include "compiler/codegen/kernel.h"
#include "compiler/cuda/tile_table.h"
#include "compiler/target/target.h"
#include "runtime/format/description.h"

namespace ingot::cuda {

// A kernel as one card has it.
struct CardSource {
  CardSource(const codegen::KernelSource& kernel, const Target& card,
             const TileTable& tiles, bool allows_tf32);

  std::string source;       // All but the prelude.
  format::CudaImage image;  // All but its bytes.
};

// The job that turns the source into a cubin or PTX.
cache::Job NvrtcJob(const Environment& cuda, const CardSource& kernel);

}  // namespace ingot::cuda

#endif  // COMPILER_CUDA_NVRTC_H_
