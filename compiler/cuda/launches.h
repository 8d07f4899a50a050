// The launches of one function. They become kernels only at its end, when small
// maps that do not depend on each other can share one.

#ifndef COMPILER_CUDA_LAUNCHES_H_
#define COMPILER_CUDA_LAUNCHES_H_

#include <vector>

#include "compiler/cuda/part.h"
#include "compiler/lower/steps.h"

namespace ingot::cuda {

class Launches {
 public:
  // A stand-in, which only Resolve understands.
  lower::Launch Add(Part part);

  // Replaces every launch in the steps by a real one.
  void Resolve(lower::Steps& steps, lower::KernelTable& kernels) const;

 private:
  std::vector<Part> parts_;
};

}  // namespace ingot::cuda

#endif  // COMPILER_CUDA_LAUNCHES_H_
