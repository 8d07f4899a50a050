// `ingot bench`: times a program, by kernel and by module.

#ifndef TOOLS_CLI_BENCH_COMMAND_H_
#define TOOLS_CLI_BENCH_COMMAND_H_

#include <string>
#include <vector>

#include "tools/cli/calling.h"

namespace ingot::cli {

struct BenchOptions {
  CallOptions call;  // Without `inputs`, they are made up.
  std::vector<std::string> dims;
  std::string source_map;
  double seconds = 1;
  bool json = false;
  std::string trace;
  std::string html;
};

// Throws UserError.
void Bench(const BenchOptions& options);

}  // namespace ingot::cli

#endif  // TOOLS_CLI_BENCH_COMMAND_H_
