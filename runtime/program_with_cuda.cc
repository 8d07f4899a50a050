// The only references to the CUDA back end. They have a file of their own, so
// that any linker leaves it out of a binary that never calls them.

#include <memory>
#include <utility>

#include "runtime/cuda/cuda_backend.h"
#include "runtime/internal/loaded_program.h"
#include "runtime/program.h"

namespace ingot {

Result<Program> Program::Load(const std::string& path, const Options& options) {
  auto loaded =
      std::make_shared<internal::LoadedProgram>(&cuda::NewCudaBackend);
  INGOT_RETURN_IF_ERROR(loaded->Load(path, options));
  return Program(std::move(loaded));
}

Result<Program> Program::Load(const format::LinkedProgram& linked,
                              const Options& options) {
  auto loaded =
      std::make_shared<internal::LoadedProgram>(&cuda::NewCudaBackend);
  INGOT_RETURN_IF_ERROR(loaded->Load(linked, options));
  return Program(std::move(loaded));
}

}  // namespace ingot
