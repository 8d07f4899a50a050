// A build's report: its hashes and cache counts, and what they came from.

#ifndef TOOLS_CLI_REPORT_H_
#define TOOLS_CLI_REPORT_H_

#include <string>
#include <string_view>
#include <vector>

#include "compiler/compile.h"

namespace ingot::cli {

// All that decides a build's kernels, as lines that can be compared.
struct Provenance {
  std::vector<std::string> graph;
  // Parallel to `graph`: "model.py:12", or empty.
  std::vector<std::string> places;
  std::vector<std::string> constants;
  std::vector<std::string> guards;
  std::vector<std::string> flags;
  std::vector<std::string> tools;
  std::vector<KernelKey> kernels;
};

// `verdict` is the JSON that verification wrote. Returns JSON. With
// `options.keys_only` it has no cache counts, and so is the same for every
// build of the same inputs.
std::string FormatReport(std::string_view graph_file,
                         std::string_view source_map, std::string_view verdict,
                         const CompileOptions& options,
                         const Compiled& compiled);

// Throws UserError if `path` is not a report.
Provenance ReadProvenance(const std::string& path);

}  // namespace ingot::cli

#endif  // TOOLS_CLI_REPORT_H_
