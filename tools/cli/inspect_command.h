// `ingot inspect`: prints what a program holds.

#ifndef TOOLS_CLI_INSPECT_COMMAND_H_
#define TOOLS_CLI_INSPECT_COMMAND_H_

#include <string>
#include <vector>

#include "compiler/inspect/analysis.h"

namespace ingot::cli {

struct InspectOptions {
  std::string program;
  std::string source_map;
  std::string device = "cpu";
  std::vector<std::string> dims;
  // At most one of these. Each replaces the summary.
  std::string graph;  // "flat" or "modules".
  bool passes = false;
  std::string after_pass;
  bool steps = false;
  std::string kernel;
  bool json = false;
  std::string html;
};

// Checks every checksum and runs none of the code. Throws UserError.
void Inspect(const InspectOptions& options);

// From words such as "T=120".
inspect::Dims ParseDims(const std::vector<std::string>& words);

}  // namespace ingot::cli

#endif  // TOOLS_CLI_INSPECT_COMMAND_H_
