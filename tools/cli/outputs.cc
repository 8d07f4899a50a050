#include "tools/cli/outputs.h"

#include <cstdio>
#include <filesystem>

#include "compiler/base/error.h"
#include "compiler/base/text.h"

namespace ingot::cli {

void RequireDistinct(const std::string& output,
                     const std::vector<std::string>& inputs) {
  for (const std::string& input : inputs) {
    std::error_code absent;
    if (std::filesystem::equivalent(output, input, absent)) {
      throw UserError(Cat(output, " is an input; name another output"));
    }
  }
}

void Print(const std::string& text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() ||
      std::fflush(stdout) != 0) {
    throw UserError("cannot write to standard output");
  }
}

}  // namespace ingot::cli
