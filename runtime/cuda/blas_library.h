// The part of cuBLASLt that Ingot uses, loaded only for a program that was
// built to need it. //tests/gpu:cublas_test checks this against NVIDIA's files.

#ifndef INGOT_RUNTIME_CUDA_BLAS_LIBRARY_H_
#define INGOT_RUNTIME_CUDA_BLAS_LIBRARY_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "runtime/cuda/driver.h"
#include "runtime/status.h"

namespace ingot::cuda::blas {

// cublasStatus_t
inline constexpr Code kAllocFailed = 3;
inline constexpr Code kNotSupported = 15;

// cudaDataType
inline constexpr int kF32 = 0;
inline constexpr int kF16 = 2;
inline constexpr int kBF16 = 14;

// cublasComputeType_t
inline constexpr int kComputeF32 = 68;
inline constexpr int kComputeTf32 = 77;

// cublasLtEpilogue_t
inline constexpr int kAddBias = 4;

// What may be set, and the type of its value.
template <typename Value>
struct Attribute {
  int number;
};
inline constexpr Attribute<int32_t> kTransposeA{3};
inline constexpr Attribute<int32_t> kTransposeB{4};
inline constexpr Attribute<uint32_t> kEpilogue{7};
inline constexpr Attribute<Address> kBias{8};
inline constexpr Attribute<int32_t> kBatchCount{5};
inline constexpr Attribute<int64_t> kBatchStride{6};
inline constexpr Attribute<uint64_t> kMostWorkspaceBytes{1};
inline constexpr Attribute<uint32_t> kAlignmentOfA{5};
inline constexpr Attribute<uint32_t> kAlignmentOfB{6};
inline constexpr Attribute<uint32_t> kAlignmentOfC{7};
inline constexpr Attribute<uint32_t> kAlignmentOfD{8};

// Descriptors that the caller holds, and that need no destruction.
struct Operation {
  std::array<uint64_t, 32> opaque;
};
struct Layout {
  std::array<uint64_t, 8> opaque;
};
struct Preference {
  std::array<uint64_t, 8> opaque;
};
struct Algorithm {
  std::array<uint64_t, 8> opaque;
};

// cublasLtMatmulHeuristicResult_t
struct Suggestion {
  Algorithm algorithm;
  size_t workspace_bytes;
  Code state;
  float waves;
  std::array<int, 4> reserved;
};

// X(member, exported symbol, parameters...). The `_internal` ones are what
// NVIDIA's header compiles its documented inline functions to.
#define INGOT_BLAS_CALLS(X)                                                   \
  X(create, cublasLtCreate, Handle*)                                          \
  X(destroy, cublasLtDestroy, Handle)                                         \
  X(operation_init, cublasLtMatmulDescInit_internal, Operation*, size_t, int, \
    int)                                                                      \
  X(operation_set, cublasLtMatmulDescSetAttribute, Operation*, int,           \
    const void*, size_t)                                                      \
  X(layout_init, cublasLtMatrixLayoutInit_internal, Layout*, size_t, int,     \
    uint64_t, uint64_t, int64_t)                                              \
  X(layout_set, cublasLtMatrixLayoutSetAttribute, Layout*, int, const void*,  \
    size_t)                                                                   \
  X(preference_init, cublasLtMatmulPreferenceInit_internal, Preference*,      \
    size_t)                                                                   \
  X(preference_set, cublasLtMatmulPreferenceSetAttribute, Preference*, int,   \
    const void*, size_t)                                                      \
  X(suggest, cublasLtMatmulAlgoGetHeuristic, Handle, Operation*, Layout*,     \
    Layout*, Layout*, Layout*, Preference*, int, Suggestion*, int*)           \
  X(multiply, cublasLtMatmul, Handle, Operation*, const void*, Address,       \
    Layout*, Address, Layout*, const void*, Address, Layout*, Address,        \
    Layout*, const Algorithm*, Address, size_t, Handle)

struct Library {
  // Loads $INGOT_CUBLASLT, or else the newest libcublasLt that the driver can
  // run. After a failure it tries afresh.
  static Result<const Library*> Get();

  // Words a call's result; `doing` reads on from "cuBLASLt failed ".
  Status Check(Code code, std::string_view doing) const;

  const char* (*get_status_name)(Code) = nullptr;
  INGOT_BLAS_CALLS(INGOT_CUDA_MEMBER)
};

}  // namespace ingot::cuda::blas

#endif  // INGOT_RUNTIME_CUDA_BLAS_LIBRARY_H_
