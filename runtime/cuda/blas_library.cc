#include "runtime/cuda/blas_library.h"

#include <cstdlib>
#include <string>

#include "runtime/cuda/shared_library.h"

namespace ingot::cuda::blas {
namespace {

Status Load(Library* table) {
  SharedLibrary library(
      "cuBLASLt library",
      "install libcublasLt.so.12 or .13 and, if the loader does not find it, "
      "name it in INGOT_CUBLASLT; or build without cuda_blas (--cuda-blas)");
  const Result<const Driver*> driver = Driver::Get();
  if (!driver.ok()) return driver.status();
  const char* const named = secure_getenv("INGOT_CUBLASLT");
  if (named != nullptr && *named != '\0') {
    INGOT_RETURN_IF_ERROR(library.Open(named));
  } else if ((*driver)->version < 13000 ||
             !library.Open("libcublasLt.so.13").ok()) {
    INGOT_RETURN_IF_ERROR(library.Open("libcublasLt.so.12"));
  }
  INGOT_BLAS_CALLS(INGOT_CUDA_RESOLVE)
  return library.Resolve("cublasLtGetStatusName", &table->get_status_name);
}

}  // namespace

Result<const Library*> Library::Get() { return FilledOnce(Load); }

Status Library::Check(Code code, std::string_view doing) const {
  if (code == kSuccess) return {};
  const char* const name = get_status_name(code);
  return {code == kAllocFailed ? StatusCode::kOutOfMemory : StatusCode::kDevice,
          "cuBLASLt failed " + std::string(doing) + ": " +
              (name != nullptr ? name : "error " + std::to_string(code))};
}

}  // namespace ingot::cuda::blas
