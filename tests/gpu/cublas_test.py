"""Our declarations of cuBLASLt against NVIDIA's header and library, in $CUDA_HOME. Needs no GPU."""

import os
import subprocess
from pathlib import Path

import pytest

TOOLKIT = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
SOURCE = r"""
#include <cublasLt.h>

#include <cstdio>
#include <type_traits>

#include "runtime/cuda/blas_library.h"

using namespace ingot::cuda;
using namespace ingot::cuda::blas;

static_assert(kSuccess == CUBLAS_STATUS_SUCCESS && kAllocFailed == CUBLAS_STATUS_ALLOC_FAILED &&
              kNotSupported == CUBLAS_STATUS_NOT_SUPPORTED);
static_assert(kF32 == CUDA_R_32F && kF16 == CUDA_R_16F && kBF16 == CUDA_R_16BF);
static_assert(kComputeF32 == CUBLAS_COMPUTE_32F && kComputeTf32 == CUBLAS_COMPUTE_32F_FAST_TF32);
static_assert(kAddBias == CUBLASLT_EPILOGUE_BIAS);
static_assert(CUBLAS_OP_N == 0 && CUBLAS_OP_T == 1 && CUBLAS_VER_MAJOR == 13);

using Found = cublasLtMatmulHeuristicResult_t;
static_assert(offsetof(Suggestion, algorithm) == offsetof(Found, algo) &&
              offsetof(Suggestion, state) == offsetof(Found, state));

// Types are passed alike if they have one size, as do the structures that they point to.
template <class Ours, class Theirs>
constexpr bool Alike() {
  using Pointee = std::remove_pointer_t<Ours>;
  if constexpr (std::is_class_v<Pointee>) {
    return sizeof(Pointee) == sizeof(*Theirs()) && alignof(Pointee) == alignof(decltype(*Theirs()));
  } else {
    return sizeof(Ours) == sizeof(Theirs) && !std::is_floating_point_v<Theirs>;
  }
}
template <class A, class... As, class B, class... Bs>
constexpr bool CallsAlike(A (*)(As...), B (*)(Bs...)) {
  return Alike<A, B>() && (Alike<As, Bs>() && ...);
}
#define CHECK(member, symbol, ...) static_assert(CallsAlike(Library().member, &symbol), #symbol);
INGOT_BLAS_CALLS(CHECK)
CHECK(get_status_name, cublasLtGetStatusName)

// The library refuses a value of the wrong size.
#define SET(set, descriptor, attribute, name)                            \
  static_assert(attribute.number == name);                               \
  [&]<class Value>(Attribute<Value>) {                                   \
    const Value value = 1;                                               \
    std::printf("%s %d\n", #name, set(&descriptor, name, &value, sizeof(value))); \
  }(attribute)

int main() {
  cublasLtMatmulDescOpaque_t operation;
  cublasLtMatrixLayoutOpaque_t layout;
  cublasLtMatmulPreferenceOpaque_t preference;
  if (cublasLtMatmulDescInit(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F) ||
      cublasLtMatrixLayoutInit(&layout, CUDA_R_32F, 64, 64, 64) ||
      cublasLtMatmulPreferenceInit(&preference)) {
    return 1;
  }
  const auto of_operation = cublasLtMatmulDescSetAttribute;
  const auto of_layout = cublasLtMatrixLayoutSetAttribute;
  const auto of_preference = cublasLtMatmulPreferenceSetAttribute;
  SET(of_operation, operation, kTransposeA, CUBLASLT_MATMUL_DESC_TRANSA);
  SET(of_operation, operation, kTransposeB, CUBLASLT_MATMUL_DESC_TRANSB);
  SET(of_operation, operation, kEpilogue, CUBLASLT_MATMUL_DESC_EPILOGUE);
  SET(of_operation, operation, kBias, CUBLASLT_MATMUL_DESC_BIAS_POINTER);
  SET(of_layout, layout, kBatchCount, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
  SET(of_layout, layout, kBatchStride, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
  SET(of_preference, preference, kMostWorkspaceBytes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
  SET(of_preference, preference, kAlignmentOfA, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES);
  SET(of_preference, preference, kAlignmentOfB, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES);
  SET(of_preference, preference, kAlignmentOfC, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES);
  SET(of_preference, preference, kAlignmentOfD, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES);
  const char byte = 1;
  std::printf("misfit %d\n", of_layout(&layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &byte, 1));
#define LINK(member, symbol, ...) [[maybe_unused]] volatile auto member = &symbol;
  INGOT_BLAS_CALLS(LINK)
}
"""


@pytest.mark.skipif(not (TOOLKIT / "include/cublasLt.h").exists(), reason="cuBLASLt is not here")
def test_calls_constants_and_layouts(tmp_path):
    (tmp_path / "check.cc").write_text(SOURCE)
    flags = ["-std=c++20", "-I.", f"-I{TOOLKIT}/include", f"-o{tmp_path}/check"]
    library = [f"-L{TOOLKIT}/lib64", f"-Wl,-rpath,{TOOLKIT}/lib64", "-lcublasLt"]
    subprocess.run(["g++", *flags, tmp_path / "check.cc", *library], check=True)
    lines = subprocess.check_output([tmp_path / "check"], text=True).splitlines()
    statuses = dict(line.split() for line in lines)
    assert statuses.pop("misfit") != "0"
    assert list(statuses.values()) == ["0"] * 11, statuses
