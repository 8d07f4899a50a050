// `ingot cache explain`: why one build could not use another's kernels.

#ifndef TOOLS_CLI_EXPLAIN_COMMAND_H_
#define TOOLS_CLI_EXPLAIN_COMMAND_H_

#include <string>

namespace ingot::cli {

// Compares two reports and prints what differs. Throws UserError.
void Explain(const std::string& before_path, const std::string& after_path);

}  // namespace ingot::cli

#endif  // TOOLS_CLI_EXPLAIN_COMMAND_H_
