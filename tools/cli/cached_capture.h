// Keeps what capture and verification wrote in the cache, for a caller that
// knows all that they depend on.

#ifndef TOOLS_CLI_CACHED_CAPTURE_H_
#define TOOLS_CLI_CACHED_CAPTURE_H_

#include <optional>

#include "cache/client.h"
#include "compiler/base/files.h"
#include "tools/cli/build_command.h"

namespace ingot::cli {

// Does nothing without `options.capture_key`, or for a build that is not
// verified or that has weights files.
class CachedCapture {
 public:
  CachedCapture(const BuildOptions& options, const TemporaryFolder& folder,
                cache::Client& cache);

  // Whether it has written the files of both steps into the folder.
  bool Restore();
  // Both steps must have succeeded.
  void Store();

 private:
  const TemporaryFolder& folder_;
  cache::Client& cache_;
  std::optional<cache::Key> key_;
};

}  // namespace ingot::cli

#endif  // TOOLS_CLI_CACHED_CAPTURE_H_
