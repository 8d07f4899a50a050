#include "runtime/cuda/driver.h"

#include <string>

#include "runtime/cuda/shared_library.h"

namespace ingot::cuda {
namespace {

std::string VersionText(int version) {
  return std::to_string(version / 1000) + "." +
         std::to_string(version % 1000 / 10);
}

Status Load(Driver* table) {
  SharedLibrary library("CUDA driver",
                        "install NVIDIA's driver, or use the device cpu");
  INGOT_RETURN_IF_ERROR(library.Open("libcuda.so.1"));
  // The version comes first, since an old driver may lack the other calls.
  Code (*get_version)(int*) = nullptr;
  INGOT_RETURN_IF_ERROR(library.Resolve("cuDriverGetVersion", &get_version));
  if (get_version(&table->version) != kSuccess) {
    return {StatusCode::kDevice, "CUDA failed to tell its version"};
  }
  INGOT_RETURN_IF_ERROR(table->Require(kOldestCuda, "the program"));
  INGOT_CUDA_DRIVER_CALLS(INGOT_CUDA_RESOLVE)
  return table->Check(table->init(0), "to find a usable GPU");
}

}  // namespace

Result<const Driver*> Driver::Get() { return FilledOnce(Load); }

Status Driver::Require(int cuda, std::string_view what) const {
  if (version >= cuda) return {};
  const char* const series = cuda <= 12000   ? "525"
                             : cuda <= 12090 ? "575"
                                             : "580";
  return {StatusCode::kDevice,
          "the driver supports CUDA " + VersionText(version) + ", but " +
              std::string(what) + " needs " + VersionText(cuda) +
              "; install NVIDIA's driver " + series + " or later"};
}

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
