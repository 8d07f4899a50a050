// `ingot run`: calls one entry of a program on tensors from a file.

#ifndef TOOLS_CLI_RUN_COMMAND_H_
#define TOOLS_CLI_RUN_COMMAND_H_

#include <map>
#include <string>
#include <vector>

#include "runtime/format/description.h"
#include "runtime/program.h"

namespace ingot::cli {

struct RunOptions {
  std::string program;
  std::string entry;   // If empty, the only entry, or else `forward`.
  std::string inputs;  // Tensors under the arguments' names.
  // Receives output_0, output_1, ..., and each written input under its name.
  std::string outputs;
  std::string device = "cpu";
  int threads = 0;
  std::vector<std::string> libraries;  // Those that register custom operators.
};

// Throws UserError, and then leaves no output.
void Run(const RunOptions& options);

// The parts of Run, which `ingot bench` shares.

using Tensors = std::map<std::string, AnyTensor>;

struct Arguments {
  std::vector<AnyView> inputs;
  std::vector<size_t> variants;  // Those that take them.
};

Program LoadProgram(const RunOptions& options);
size_t ChooseEntry(const Program& program, const std::string& name);
Tensors ReadInputs(const std::string& path);
// Errors say that the tensors came from `path`.
Arguments BindByName(const format::Entry& entry, const Tensors& tensors,
                     const std::string& path);

}  // namespace ingot::cli

#endif  // TOOLS_CLI_RUN_COMMAND_H_
