// What a call on GPU memory needs from its caller. See docs/cuda.md.

#ifndef INGOT_RUNTIME_GPU_CALL_H_
#define INGOT_RUNTIME_GPU_CALL_H_

#include <cstddef>
#include <functional>

#include "dtype.h"
#include "shape.h"
#include "status.h"

namespace ingot {

struct GpuCall {
  // A cudaStream_t or CUstream of the program's GPU. Null is the default one.
  void* stream = nullptr;
  // Gives row-major GPU memory, aligned to 16 bytes, for result `index`. It is
  // called once for each result, in any order, and must not use the instance.
  std::function<Result<void*>(size_t index, DType dtype, const Shape& shape)>
      place_result;
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_GPU_CALL_H_
