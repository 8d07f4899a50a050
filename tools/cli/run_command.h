// `ingot run`: calls one entry of a program on tensors from a file.

#ifndef TOOLS_CLI_RUN_COMMAND_H_
#define TOOLS_CLI_RUN_COMMAND_H_

#include <string>
#include <vector>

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

}  // namespace ingot::cli

#endif  // TOOLS_CLI_RUN_COMMAND_H_
