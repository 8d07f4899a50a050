// `ingot run`: calls one entry of a program on tensors from a file.

#ifndef TOOLS_CLI_RUN_COMMAND_H_
#define TOOLS_CLI_RUN_COMMAND_H_

#include <string>

#include "tools/cli/calling.h"

namespace ingot::cli {

struct RunOptions : CallOptions {
  // Receives output_0, output_1, ..., and each written input under its name.
  std::string outputs;
};

// Throws UserError, and then leaves no output.
void Run(const RunOptions& options);

}  // namespace ingot::cli

#endif  // TOOLS_CLI_RUN_COMMAND_H_
