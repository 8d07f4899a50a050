// What each subcommand of `ingot cache` does. They throw Error.
#ifndef INGOT_CACHE_COMMANDS_H_
#define INGOT_CACHE_COMMANDS_H_

#include <cstdint>
#include <string>

#include "cache/clock.h"
#include "cache/server/access.h"
#include "cache/server/http_server.h"

namespace ingot::cache {

// These six create nothing where there is no cache yet, unless there is a size
// limit to record.
void PrintStats(const std::string& given, bool as_json);
void Collect(const std::string& directory, uint64_t new_max_bytes);
// Returns whether the store was intact.
bool Verify(const std::string& directory);
void Clear(const std::string& directory);
// Waits for the daemon's uploads, and throws if one has failed.
void Flush(const std::string& directory);
void Stop(const std::string& directory);

// Returns at once if the folder has a daemon already.
void RunDaemon(const std::string& directory, std::chrono::seconds idle_limit,
               bool detach);

struct ServeOptions {
  HttpOptions http;
  AccessOptions access;
  uint64_t max_bytes = 0;  // Zero keeps the store's limit.
};

void Serve(const std::string& directory, const ServeOptions& options);

}  // namespace ingot::cache

#endif  // INGOT_CACHE_COMMANDS_H_
