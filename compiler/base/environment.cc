#include "compiler/base/environment.h"

#include <cstdlib>
#include <filesystem>

#include "compiler/base/error.h"
#include "compiler/base/files.h"
#include "compiler/base/text.h"

namespace ingot {

std::string RequiredVariable(const char* variable) {
  const char* value = getenv(variable);
  if (value == nullptr || *value == 0) {
    throw UserError(Cat(variable, " is not set; run this through tools/ingot"));
  }
  return value;
}

Environment FindEnvironment(const char* variable) {
  const std::string marker = RequiredVariable(variable);
  std::string identity = ReadFile(marker);
  return {std::filesystem::canonical(marker).parent_path(),
          std::move(identity)};
}

}  // namespace ingot
