// The step after capture for a model that has a backward pass. It is no part of
// compilation, which must not read source lines.

#ifndef TOOLS_CLI_CHECK_GRADIENTS_H_
#define TOOLS_CLI_CHECK_GRADIENTS_H_

#include <string>

namespace ingot::cli {

// Takes the contents of capture's files. Returns false after printing a
// refusal, in the form of capture's. `label` is a Bazel target's, or empty.
bool CheckGradients(const std::string& graph, const std::string& source_map,
                    const std::string& label);

}  // namespace ingot::cli

#endif  // TOOLS_CLI_CHECK_GRADIENTS_H_
