// `ingot inspect`: prints what a program holds.

#ifndef TOOLS_CLI_INSPECT_COMMAND_H_
#define TOOLS_CLI_INSPECT_COMMAND_H_

#include <string>

namespace ingot::cli {

// Checks every checksum and runs none of the code. Throws UserError.
void Inspect(const std::string& program);

}  // namespace ingot::cli

#endif  // TOOLS_CLI_INSPECT_COMMAND_H_
