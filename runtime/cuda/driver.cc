#include "runtime/cuda/driver.h"

#include <dlfcn.h>

#include <mutex>
#include <string>

namespace ingot::cuda {
namespace {

template <typename Function>
Status Resolve(void* library, const char* symbol, Function** function) {
  *function = reinterpret_cast<Function*>(dlsym(library, symbol));
  if (*function != nullptr) return {};
  return {StatusCode::kDevice, "the CUDA driver lacks " + std::string(symbol) +
                                   "; install a newer NVIDIA driver"};
}

// It comes first, since an old driver may lack the other calls.
Status CheckVersion(void* library) {
  Code (*get_version)(int*) = nullptr;
  INGOT_RETURN_IF_ERROR(Resolve(library, "cuDriverGetVersion", &get_version));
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

// The library stays loaded: drivers do not survive being unloaded.
Status Load(Driver* driver) {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    return {StatusCode::kDevice,
            "there is no CUDA driver (" + std::string(dlerror()) +
                "); install NVIDIA's driver, or use the device cpu"};
  }
  INGOT_RETURN_IF_ERROR(CheckVersion(library));
#define INGOT_CUDA_RESOLVE(member, symbol, ...) \
  INGOT_RETURN_IF_ERROR(Resolve(library, #symbol, &driver->member));
  INGOT_CUDA_DRIVER_CALLS(INGOT_CUDA_RESOLVE)
#undef INGOT_CUDA_RESOLVE
  return driver->Check(driver->init(0), "to find a usable GPU");
}

}  // namespace

Result<const Driver*> Driver::Get() {
  static std::mutex mutex;
  static Driver driver;
  static bool loaded = false;
  const std::lock_guard<std::mutex> lock(mutex);
  if (!loaded) INGOT_RETURN_IF_ERROR(Load(&driver));
  loaded = true;
  return &driver;
}

Status Driver::Failure(Code code, std::string_view doing) const {
  const char* name = nullptr;
  const bool named = get_error_name(code, &name) == kSuccess && name != nullptr;
  return {code == kErrorOutOfMemory ? StatusCode::kOutOfMemory
                                    : StatusCode::kDevice,
          "CUDA failed " + std::string(doing) + ": " +
              (named ? name : "error " + std::to_string(code))};
}

}  // namespace ingot::cuda
