// The part of the CUDA driver API that Ingot uses, loaded on first need, so
// that neither building nor running on the CPU needs CUDA.

#ifndef RUNTIME_CUDA_DRIVER_H_
#define RUNTIME_CUDA_DRIVER_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "runtime/status.h"

namespace ingot::cuda {

using Code = int;         // CUresult
using Handle = void*;     // CUcontext, CUmodule, CUstream and their like
using Address = int64_t;  // CUdeviceptr

inline constexpr Code kSuccess = 0;
inline constexpr Code kErrorOutOfMemory = 2;
inline constexpr Code kErrorAssert = 710;
inline constexpr int kComputeCapabilityMajor = 75;
inline constexpr int kComputeCapabilityMinor = 76;
inline constexpr unsigned kStreamNonBlocking = 1;
inline constexpr unsigned kEventDisableTiming = 2;
inline constexpr int kPointerMemoryType = 2;
inline constexpr int kPointerDeviceOrdinal = 9;
inline constexpr int kMemoryTypeDevice = 2;
// Of the NVRTC that builds the kernels: 1000 * major + 10 * minor.
inline constexpr int kCudaVersion = 13000;

// CUDA_KERNEL_NODE_PARAMS_v2
struct KernelCall {
  Handle function = nullptr;
  std::array<unsigned, 7> settings{};  // Grid, block, bytes of shared memory.
  void** parameters = nullptr;
  std::array<void*, 3> unused{};
};

// X(member, exported symbol, parameters...)
#define INGOT_CUDA_DRIVER_CALLS(X)                                             \
  X(init, cuInit, unsigned)                                                    \
  X(get_error_name, cuGetErrorName, Code, const char**)                        \
  X(device_get_count, cuDeviceGetCount, int*)                                  \
  X(device_get, cuDeviceGet, int*, int)                                        \
  X(device_get_attribute, cuDeviceGetAttribute, int*, int, int)                \
  X(context_retain, cuDevicePrimaryCtxRetain, Handle*, int)                    \
  X(context_release, cuDevicePrimaryCtxRelease_v2, int)                        \
  X(context_push, cuCtxPushCurrent_v2, Handle)                                 \
  X(context_pop, cuCtxPopCurrent_v2, Handle*)                                  \
  X(context_synchronize, cuCtxSynchronize)                                     \
  X(module_load, cuModuleLoadData, Handle*, const void*)                       \
  X(module_unload, cuModuleUnload, Handle)                                     \
  X(module_get_function, cuModuleGetFunction, Handle*, Handle, const char*)    \
  X(allocate, cuMemAlloc_v2, Address*, size_t)                                 \
  X(free, cuMemFree_v2, Address)                                               \
  X(upload, cuMemcpyHtoDAsync_v2, Address, const void*, size_t, Handle)        \
  X(download, cuMemcpyDtoHAsync_v2, void*, Address, size_t, Handle)            \
  X(copy, cuMemcpyDtoDAsync_v2, Address, Address, size_t, Handle)              \
  X(stream_create, cuStreamCreate, Handle*, unsigned)                          \
  X(stream_destroy, cuStreamDestroy_v2, Handle)                                \
  X(stream_synchronize, cuStreamSynchronize, Handle)                           \
  X(stream_is_capturing, cuStreamIsCapturing, Handle, int*)                    \
  X(stream_wait_event, cuStreamWaitEvent, Handle, Handle, unsigned)            \
  X(event_create, cuEventCreate, Handle*, unsigned)                            \
  X(event_destroy, cuEventDestroy_v2, Handle)                                  \
  X(event_record, cuEventRecord, Handle, Handle)                               \
  X(pointer_attributes, cuPointerGetAttributes, unsigned, int*, void**,        \
    Address)                                                                   \
  X(graph_create, cuGraphCreate, Handle*, unsigned)                            \
  X(graph_destroy, cuGraphDestroy, Handle)                                     \
  X(graph_add_kernel, cuGraphAddKernelNode_v2, Handle*, Handle, const Handle*, \
    size_t, const KernelCall*)                                                 \
  X(graph_instantiate, cuGraphInstantiateWithFlags, Handle*, Handle, uint64_t) \
  X(graph_destroy_executable, cuGraphExecDestroy, Handle)                      \
  X(graph_set_kernel, cuGraphExecKernelNodeSetParams_v2, Handle, Handle,       \
    const KernelCall*)                                                         \
  X(graph_launch, cuGraphLaunch, Handle, Handle)                               \
  X(launch, cuLaunchKernel, Handle, unsigned, unsigned, unsigned, unsigned,    \
    unsigned, unsigned, unsigned, Handle, void**, void**)

#define INGOT_CUDA_MEMBER(member, symbol, ...) \
  Code (*member)(__VA_ARGS__) = nullptr;  // NOLINT(bugprone-macro-parentheses)

struct Driver {
  // Loads and initialises libcuda.so.1. After a failure it tries afresh.
  static Result<const Driver*> Get();

  // Words a call's result; `doing` reads on from "CUDA failed ".
  Status Check(Code code, std::string_view doing) const {
    return code == kSuccess ? Status() : Failure(code, doing);
  }
  Status Failure(Code code, std::string_view doing) const;

  INGOT_CUDA_DRIVER_CALLS(INGOT_CUDA_MEMBER)
};

}  // namespace ingot::cuda

#endif  // RUNTIME_CUDA_DRIVER_H_
