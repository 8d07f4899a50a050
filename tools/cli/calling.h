// From the command line to a loaded program and its inputs.

#ifndef TOOLS_CLI_CALLING_H_
#define TOOLS_CLI_CALLING_H_

#include <map>
#include <string>
#include <vector>

#include "runtime/format/description.h"
#include "runtime/program.h"

namespace ingot::cli {

struct CallOptions {
  std::string program;
  std::string entry;   // If empty, the only entry, or else `forward`.
  std::string inputs;  // Tensors under the arguments' names.
  std::string device = "cpu";
  int threads = 0;
  std::vector<std::string> libraries;  // Those that register custom operators.
};

using Tensors = std::map<std::string, AnyTensor>;

struct BoundInputs {
  std::vector<AnyView> inputs;
  std::vector<size_t> variants;  // Those that take them.
};

Program LoadProgram(const CallOptions& options);
size_t ChooseEntry(const Program& program, const std::string& name);
Tensors ReadInputs(const std::string& path);
// Errors say that the tensors came from `path`.
BoundInputs BindByName(const format::Entry& entry, const Tensors& tensors,
                       const std::string& path);

}  // namespace ingot::cli

#endif  // TOOLS_CLI_CALLING_H_
