#include "runtime/cuda/driver.h"

#include <string>

#include "runtime/cuda/shared_library.h"

namespace ingot::cuda {
namespace {

// It comes first, since an old driver may lack the other calls.
Status CheckVersion(const SharedLibrary& library) {
  Code (*get_version)(int*) = nullptr;
  INGOT_RETURN_IF_ERROR(library.Resolve("cuDriverGetVersion", &get_version));
  int version = 0;
  if (get_version(&version) != kSuccess) {
    return {StatusCode::kDevice, "CUDA failed to tell its version"};
  }
  if (version >= kCudaVersion) return {};
  return {StatusCode::kDevice,
          "the driver supports CUDA " + std::to_string(version / 1000) + "." +
              std::to_string(version % 1000 / 10) +
              ", but the program needs 13.0; install NVIDIA's driver 580 or "
              "later"};
}

Status Load(Driver* table) {
  SharedLibrary library("CUDA driver",
                        "install NVIDIA's driver, or use the device cpu");
  INGOT_RETURN_IF_ERROR(library.Open("libcuda.so.1"));
  INGOT_RETURN_IF_ERROR(CheckVersion(library));
  INGOT_CUDA_DRIVER_CALLS(INGOT_CUDA_RESOLVE)
  return table->Check(table->init(0), "to find a usable GPU");
}

}  // namespace

Result<const Driver*> Driver::Get() { return FilledOnce(Load); }

Status Driver::Failure(Code code, std::string_view doing) const {
  const char* name = nullptr;
  const bool named = get_error_name(code, &name) == kSuccess && name != nullptr;
  return {code == kErrorOutOfMemory ? StatusCode::kOutOfMemory
                                    : StatusCode::kDevice,
          "CUDA failed " + std::string(doing) + ": " +
              (named ? name : "error " + std::to_string(code)) +
              (code == kErrorAssert
                   ? "; a check failed on the GPU, and the driver printed which"
                   : "")};
}

}  // namespace ingot::cuda
