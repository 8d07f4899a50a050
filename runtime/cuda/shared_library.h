// How NVIDIA's libraries become tables of functions.

#ifndef INGOT_RUNTIME_CUDA_SHARED_LIBRARY_H_
#define INGOT_RUNTIME_CUDA_SHARED_LIBRARY_H_

#include <dlfcn.h>

#include <mutex>
#include <string>

#include "runtime/status.h"

namespace ingot::cuda {

// It stays loaded: these libraries do not survive being unloaded.
class SharedLibrary {
 public:
  // Errors name it by its `title`, and end with the `remedy`.
  SharedLibrary(const char* title, const char* remedy)
      : title_(title), remedy_(remedy) {}

  Status Open(const char* file) {
    handle_ = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return {};
    return Failure("there is no " + title_ + " (" + dlerror() + ")");
  }

  template <typename Function>
  Status Resolve(const char* symbol, Function** function) const {
    *function = reinterpret_cast<Function*>(dlsym(handle_, symbol));
    if (*function != nullptr) return {};
    return Failure("the " + title_ + " lacks " + symbol);
  }

 private:
  Status Failure(const std::string& cause) const {
    return {StatusCode::kDevice, cause + "; " + remedy_};
  }

  std::string title_;
  std::string remedy_;
  void* handle_ = nullptr;
};

// The process's one table of that type, once `fill` has succeeded.
template <typename Table>
Result<const Table*> FilledOnce(Status (*fill)(Table*)) {
  static std::mutex mutex;
  static Table table;
  static bool is_filled = false;
  const std::lock_guard<std::mutex> lock(mutex);
  if (!is_filled) INGOT_RETURN_IF_ERROR(fill(&table));
  is_filled = true;
  return &table;
}

// For a list of calls, where `library` and `table` are in scope.
#define INGOT_CUDA_RESOLVE(member, symbol, ...) \
  INGOT_RETURN_IF_ERROR(library.Resolve(#symbol, &table->member));

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_SHARED_LIBRARY_H_
