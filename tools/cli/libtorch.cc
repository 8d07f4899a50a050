#include "tools/cli/libtorch.h"

#include <dlfcn.h>

#include <filesystem>

#include "compiler/base/environment.h"
#include "compiler/base/error.h"
#include "compiler/base/text.h"
#include "runtime/operator_library.h"

namespace ingot::cli {
namespace {

void* Open(const std::string& path) {
  void* library =
      dlopen(std::filesystem::absolute(path).c_str(), RTLD_LAZY | RTLD_GLOBAL);
  if (library == nullptr) throw UserError(Cat("cannot load ", dlerror()));
  return library;
}

}  // namespace

void LoadLibTorch(const std::vector<std::string>& libraries) {
  // By its path, so that the others find it loaded and need no RPATH.
  Open(FindEnvironment("INGOT_LIBS_ENV").root + "/lib/libtorch_cpu.so");
  void* entry = dlsym(Open(RequiredVariable("INGOT_LIBTORCH_PLUGIN")),
                      "ingot_libtorch_operators");
  if (entry == nullptr) throw UserError(dlerror());
  internal::SetOperatorLibrary(
      reinterpret_cast<const internal::OperatorLibrary* (*)()>(entry)());
  for (const std::string& library : libraries) Open(library);
}

}  // namespace ingot::cli
