// Runs one instance's large matrix products in cuBLASLt.

#ifndef INGOT_RUNTIME_CUDA_BLAS_MULTIPLIER_H_
#define INGOT_RUNTIME_CUDA_BLAS_MULTIPLIER_H_

#include <cstdint>
#include <map>
#include <memory>

#include "runtime/cuda/blas_library.h"
#include "runtime/cuda/gpu.h"
#include "runtime/dtype.h"
#include "runtime/format/blas_product.h"
#include "runtime/status.h"

namespace ingot::cuda {

// Its methods need the context to be current.
class BlasMultiplier {
 public:
  BlasMultiplier(const std::shared_ptr<const Gpu>& gpu,
                 const blas::Library& library);
  BlasMultiplier(const BlasMultiplier&) = delete;
  BlasMultiplier& operator=(const BlasMultiplier&) = delete;
  ~BlasMultiplier();

  // Must succeed before the first product.
  Status Start();
  // Products share a workspace, so the caller must order those of different
  // streams.
  Status Multiply(const format::BlasProduct& product, DType dtype, bool in_tf32,
                  Handle stream);

 private:
  // All that decides the algorithm. Addresses are replaced by their alignments.
  struct Problem {
    bool operator<(const Problem& other) const;

    format::BlasProduct product;
    int type;
    int compute_type;
  };
  // cuBLASLt's matrices are column-major, so it finds the transposed result,
  // with our right operand as its A and our left as its B.
  struct Solution {
    blas::Operation operation;
    blas::Layout a;
    blas::Layout b;
    blas::Layout result;
    blas::Algorithm algorithm;
  };

  Status Describe(const Problem& problem, Solution& solution) const;
  Status ChooseAlgorithm(const Problem& problem, Solution& solution) const;

  std::shared_ptr<const Gpu> gpu_;
  const blas::Library& library_;
  const int64_t workspace_bytes_;
  GpuBuffer workspace_;
  Handle handle_ = nullptr;
  std::map<Problem, Solution> solutions_;
};

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_BLAS_MULTIPLIER_H_
