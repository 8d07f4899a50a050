// Loads LibTorch into the `ingot` command, for programs that fall back on it.

#ifndef TOOLS_CLI_LIBTORCH_H_
#define TOOLS_CLI_LIBTORCH_H_

#include <string>
#include <vector>

namespace ingot::cli {

// Then loads `libraries`, which register custom operators. Throws UserError.
void LoadLibTorch(const std::vector<std::string>& libraries);

}  // namespace ingot::cli

#endif  // TOOLS_CLI_LIBTORCH_H_
