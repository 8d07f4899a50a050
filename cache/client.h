// The kernel cache as a compiler sees it: give keys, get bytes.
#ifndef INGOT_CACHE_CLIENT_H_
#define INGOT_CACHE_CLIENT_H_

#include <functional>
#include <string>
#include <vector>

#include "cache/key.h"

namespace ingot::cache {

// An empty field takes its value from the per-user settings file, or else its
// default: see docs/cache.md.
struct Settings {
  std::string directory;
  std::string remote_url;
};

struct Job {
  Key key;
  // Produces the bytes for `key`, always the same ones. Runs on any thread.
  std::function<std::string()> make;
};

// Counts of distinct keys: total == compiled + local_hits + remote_hits.
struct Counts {
  int total = 0;
  int compiled = 0;
  int local_hits = 0;
  int remote_hits = 0;
};

// Returns the bytes of each job, in order: from the cache where it has them,
// otherwise from `make`, on up to `threads` threads. A key that several jobs or
// processes want at once is made once.
//
// An exception from `make` is rethrown. A failure of the cache is not: it costs
// at most one warning on standard error, and the rest is made uncached.
//
// Starts the user's daemon when none is running, from the binary that
// $INGOT_CACHE_TOOL names and the libraries of $INGOT_LIBS_ENV, except in a
// Bazel sandbox, where it can only connect. Overwrites `*counts` unless that is
// null. Calls may overlap.
std::vector<std::string> GetOrMake(const Settings& settings,
                                   const std::vector<Job>& jobs, int threads,
                                   Counts* counts);

}  // namespace ingot::cache

#endif  // INGOT_CACHE_CLIENT_H_
