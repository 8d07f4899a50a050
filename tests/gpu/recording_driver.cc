// A stand-in for the CUDA driver that records each call and executes nothing,
// so it shows only what the host does. NVIDIA's header gives each function its
// signature and exported name.
//
// RECORDING_LOG    receives a line for each call: its name, then numbers.
// RECORDING_ARCH   is the card, such as 90.
// RECORDING_FAIL   is the number of the call that fails, counted from 0.

#include <cuda.h>
#include <elf.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

namespace {

constexpr uint64_t kAddressStep = uint64_t{1} << 32;

int Setting(const char* name, int otherwise) {
  const char* text = std::getenv(name);
  return text == nullptr ? otherwise : std::atoi(text);
}

CUresult Record(const char* name, std::initializer_list<uint64_t> numbers) {
  static std::FILE* const log = std::fopen(std::getenv("RECORDING_LOG"), "w");
  static int calls = 0;
  const bool fails = calls++ == Setting("RECORDING_FAIL", -1);
  std::fprintf(log, "%s%s", fails ? "failed:" : "", name);
  for (const uint64_t number : numbers) std::fprintf(log, " %lu", number);
  std::fprintf(log, "\n");
  std::fflush(log);
  return fails ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

uint64_t Number(const void* handle) {
  return reinterpret_cast<uint64_t>(handle);
}

// Handles and device addresses are distinct, and far apart.
uint64_t Fresh() {
  static uint64_t last = 0;
  return last += kAddressStep;
}

template <typename Handle>
uint64_t Issue(Handle* handle) {
  *handle = reinterpret_cast<Handle>(Fresh());
  return Number(*handle);
}

// The architecture that a cubin's header names; 0 for anything else.
uint64_t CubinArch(const void* image) {
  if (std::memcmp(image, ELFMAG, SELFMAG) != 0) return 0;
  Elf64_Ehdr header;
  std::memcpy(&header, image, sizeof(header));
  if (header.e_machine != EM_CUDA) return 0;
  // Version 8 of NVIDIA's ELF format moved it to the second byte.
  return (header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0)) & 255;
}

}  // namespace

CUresult cuInit(unsigned flags) { return Record("init", {flags}); }

CUresult cuGetErrorName(CUresult /*error*/, const char** name) {
  *name = "CUDA_ERROR_UNKNOWN";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  *count = 1;
  return Record("device_count", {});
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return Record("device", {});
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute,
                              CUdevice /*device*/) {
  const int arch = Setting("RECORDING_ARCH", 90);
  if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) {
    *value = arch / 10;
  } else if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) {
    *value = arch % 10;
  } else {
    return CUDA_ERROR_INVALID_VALUE;
  }
  return Record("attribute", {attribute});
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice /*device*/) {
  return Record("retain", {Issue(context)});
}

CUresult cuDevicePrimaryCtxRelease(CUdevice /*device*/) {
  return Record("release", {});
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return Record("push", {Number(context)});
}

CUresult cuCtxPopCurrent(CUcontext* /*context*/) { return Record("pop", {}); }

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return Record("load", {Issue(module), CubinArch(image)});
}

CUresult cuModuleUnload(CUmodule module) {
  return Record("unload", {Number(module)});
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module,
                             const char* /*name*/) {
  return Record("function", {Issue(function), Number(module)});
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute,
                            int /*value*/) {
  return Record("function_attribute", {Number(function), attribute});
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  *address = Fresh();
  return Record("allocate", {*address, bytes});
}

CUresult cuMemFree(CUdeviceptr address) { return Record("free", {address}); }

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* /*from*/, size_t bytes,
                           CUstream stream) {
  return Record("upload", {to, bytes, Number(stream)});
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes,
                           CUstream stream) {
  std::memset(to, 0, bytes);
  return Record("download", {from, bytes, Number(stream)});
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes,
                           CUstream stream) {
  return Record("copy", {to, bytes, Number(stream), from});
}

CUresult cuStreamCreate(CUstream* stream, unsigned /*flags*/) {
  return Record("stream", {Issue(stream)});
}

CUresult cuStreamDestroy(CUstream stream) {
  return Record("destroy", {Number(stream)});
}

CUresult cuStreamSynchronize(CUstream stream) {
  return Record("synchronize", {Number(stream)});
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                        unsigned grid_z, unsigned block_x, unsigned block_y,
                        unsigned block_z, unsigned /*shared_bytes*/,
                        CUstream stream, void** /*parameters*/,
                        void** /*extra*/) {
  return Record("launch", {Number(function), Number(stream),
                           uint64_t{grid_x} * grid_y * grid_z,
                           uint64_t{block_x} * block_y * block_z});
}
