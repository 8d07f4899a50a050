// Runs a program within a deadline: the daemon, or a credential helper.
#ifndef INGOT_CACHE_PROCESS_H_
#define INGOT_CACHE_PROCESS_H_

#include <string>
#include <vector>

#include "cache/clock.h"

namespace ingot::cache {

struct ProcessResult {
  bool succeeded = false;
  std::string output;
  std::string complaint;  // The last line of its standard error.
};

struct Command {
  std::vector<std::string> arguments;
  std::vector<std::string> environment = {};  // Nothing else is inherited.
  std::string input = {};                     // At most a pipe's worth.
};

// Runs a command and reads its output to the end. At `deadline`, kills it with
// its children and throws.
ProcessResult RunProcess(const Command& command, Clock::time_point deadline);

}  // namespace ingot::cache

#endif  // INGOT_CACHE_PROCESS_H_
