// The part of the CUDA driver API that Ingot uses, loaded on first need, so
// that neither building nor running on the CPU needs CUDA.

#ifndef INGOT_RUNTIME_CUDA_DRIVER_H_
#define INGOT_RUNTIME_CUDA_DRIVER_H_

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
inline constexpr int kMostDynamicSharedBytes = 8;
inline constexpr int kCaptureRelaxed = 2;
// The first that has all the calls below, as 1000 * major + 10 * minor.
inline constexpr int kOldestCuda = 12000;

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
  X(function_set_attribute, cuFuncSetAttribute, Handle, int, int)              \
  X(allocate, cuMemAlloc_v2, Address*, size_t)                                 \
  X(free, cuMemFree_v2, Address)                                               \
  X(upload, cuMemcpyHtoDAsync_v2, Address, const void*, size_t, Handle)        \
  X(download, cuMemcpyDtoHAsync_v2, void*, Address, size_t, Handle)            \
  X(copy, cuMemcpyDtoDAsync_v2, Address, Address, size_t, Handle)              \
  X(stream_create, cuStreamCreate, Handle*, unsigned)                          \
  X(stream_destroy, cuStreamDestroy_v2, Handle)                                \
  X(stream_synchronize, cuStreamSynchronize, Handle)                           \
  X(stream_is_capturing, cuStreamIsCapturing, Handle, int*)                    \
  X(stream_begin_capture, cuStreamBeginCapture_v2, Handle, int)                \
  X(stream_end_capture, cuStreamEndCapture, Handle, Handle*)                   \
  X(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, int*)            \
  X(stream_wait_event, cuStreamWaitEvent, Handle, Handle, unsigned)            \
  X(event_create, cuEventCreate, Handle*, unsigned)                            \
  X(event_destroy, cuEventDestroy_v2, Handle)                                  \
  X(event_record, cuEventRecord, Handle, Handle)                               \
  X(event_synchronize, cuEventSynchronize, Handle)                             \
  X(pointer_attributes, cuPointerGetAttributes, unsigned, int*, void**,        \
    Address)                                                                   \
  X(graph_create, cuGraphCreate, Handle*, unsigned)                            \
  X(graph_destroy, cuGraphDestroy, Handle)                                     \
  X(graph_add_kernel, cuGraphAddKernelNode_v2, Handle*, Handle, const Handle*, \
    size_t, const KernelCall*)                                                 \
  X(graph_add_child, cuGraphAddChildGraphNode, Handle*, Handle, const Handle*, \
    size_t, Handle)                                                            \
  X(graph_instantiate, cuGraphInstantiateWithFlags, Handle*, Handle, uint64_t) \
  X(graph_destroy_executable, cuGraphExecDestroy, Handle)                      \
  X(graph_set_kernel, cuGraphExecKernelNodeSetParams_v2, Handle, Handle,       \
    const KernelCall*)                                                         \
  X(graph_set_child, cuGraphExecChildGraphNodeSetParams, Handle, Handle,       \
    Handle)                                                                    \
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

  // Fails unless the driver supports that version, which `what` needs.
  Status Require(int cuda, std::string_view what) const;

  int version = 0;
  INGOT_CUDA_DRIVER_CALLS(INGOT_CUDA_MEMBER)
};

// While it lives, this thread may allocate and wait although some stream is
// being captured, which CUDA would else take as an error of that capture.
class BesideCapture {
 public:
  explicit BesideCapture(const Driver& driver)
      : driver_(driver),
        has_changed_(driver.exchange_capture_mode(&mode_) == kSuccess) {}
  BesideCapture(const BesideCapture&) = delete;
  BesideCapture& operator=(const BesideCapture&) = delete;
  ~BesideCapture() {
    if (has_changed_) driver_.exchange_capture_mode(&mode_);
  }

 private:
  const Driver& driver_;
  int mode_ = kCaptureRelaxed;
  const bool has_changed_;
};

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_DRIVER_H_
