// A persistent worker that speaks Bazel's JSON protocol.

#ifndef TOOLS_CLI_WORKER_H_
#define TOOLS_CLI_WORKER_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace ingot::cli {

using Arguments = std::vector<std::string>;
// Returns what went wrong, if anything.
using Action = std::function<std::optional<std::string>(const Arguments&)>;

// Answers requests until standard input ends. Their arguments follow `startup`.
void ServeAsWorker(const Arguments& startup, const Action& action);

}  // namespace ingot::cli

#endif  // TOOLS_CLI_WORKER_H_
