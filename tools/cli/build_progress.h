// What `ingot build` says on standard error about how it is going.

#ifndef TOOLS_CLI_BUILD_PROGRESS_H_
#define TOOLS_CLI_BUILD_PROGRESS_H_

#include <chrono>
#include <string>
#include <vector>

#include "cache/client.h"
#include "compiler/compile.h"

namespace ingot::cli {

// Only a terminal is shown the stages and the count of kernels.
class BuildProgress {
 public:
  BuildProgress();

  // Ends the stage before it.
  void Begin(const char* stage);

  // Its functions refer to this object.
  cache::Progress OfKernels() const;

  // Prints one line of times and hits.
  void Finish(const std::string& output, const Compiled& compiled);

 private:
  using Clock = std::chrono::steady_clock;

  void EndStage();

  const bool is_terminal_;
  const Clock::time_point start_ = Clock::now();
  const char* stage_ = nullptr;
  Clock::time_point stage_start_;
  std::vector<std::string> times_;
};

}  // namespace ingot::cli

#endif  // TOOLS_CLI_BUILD_PROGRESS_H_
