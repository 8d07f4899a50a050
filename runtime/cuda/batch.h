// Launches that have yet to be given to the driver.

#ifndef INGOT_RUNTIME_CUDA_BATCH_H_
#define INGOT_RUNTIME_CUDA_BATCH_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "runtime/cuda/blas_multiplier.h"
#include "runtime/cuda/driver.h"
#include "runtime/status.h"

namespace ingot::cuda {

struct LoadedKernel {
  std::string name;
  Handle module = nullptr;
  Handle function = nullptr;
  unsigned shared_bytes = 0;  // Besides those of each launch.
};

class Batch {
 public:
  size_t size() const { return kernels_.size(); }
  void Clear();

  // `arguments` is the list of the plan's launch instruction.
  void Add(const LoadedKernel& kernel, const int64_t* arguments, size_t count);
  void Add(const format::BlasProduct& product, DType dtype, bool in_tf32);

  // Whether they differ at most in addresses and sizes.
  bool HasKernelsOf(const Batch& other) const {
    return kernels_ == other.kernels_ && starts_ == other.starts_;
  }
  // These two need the same kernels.
  bool HasArgumentsOf(const Batch& other) const {
    return words_ == other.words_;
  }
  bool HasArgumentsOf(const Batch& other, size_t launch) const;
  size_t HashOfArguments() const;

  // Else the launch is a product of cuBLASLt's.
  bool IsKernel(size_t launch) const { return kernels_[launch] != nullptr; }
  // It is valid until the next use of the batch.
  KernelCall CallOf(size_t launch);
  Status Launch(size_t launch, const Driver& driver, BlasMultiplier* blas,
                Handle stream);

 private:
  std::vector<const LoadedKernel*> kernels_;
  std::vector<size_t> starts_ = {0};  // In `words_`, and then its end.
  std::vector<int64_t> words_;
  std::vector<void*> parameters_;
};

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_BATCH_H_
