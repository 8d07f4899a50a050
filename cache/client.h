// The cache as a compiler sees it: give keys, get bytes.
#ifndef INGOT_CACHE_CLIENT_H_
#define INGOT_CACHE_CLIENT_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cache/content.h"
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
  std::string input;
  // Gives the bytes for each input, which for `input` are always the same ones.
  // Runs on any thread.
  std::function<std::vector<std::string>(const std::vector<std::string>&)> make;
  // Unless it is empty, one `make` may get the inputs of several jobs that have
  // the same. That spreads the cost of starting a compiler.
  std::string batch;
};

// Counts of distinct keys: total == compiled + local_hits + remote_hits.
struct Counts {
  int total = 0;
  int compiled = 0;
  int local_hits = 0;
  int remote_hits = 0;
};

// Either may be empty. They are called on any thread, but one at a time.
struct Progress {
  // Of the kernels that were not in the cache, `done` are now there.
  std::function<void(int done, int missing)> made;
  // All that is left is what another process is making.
  std::function<void()> waiting;
};

// One build's use of the cache. It looks no key up twice.
//
// A failure of the cache throws nothing: it costs at most one warning on
// standard error, and the rest is made uncached.
//
// Starts the user's daemon when none is running, from the binary that
// $INGOT_CACHE_TOOL names and the libraries of $INGOT_LIBS_ENV, except in a
// Bazel sandbox, where it can only connect. Calls on one client must not
// overlap.
class Client {
 public:
  explicit Client(Settings settings, Progress progress = {});
  ~Client();
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  std::optional<std::string> Find(Content content, const Key& key);
  void Add(Content content, const Key& key, std::string value);

  // Whether the cache has all these kernels, so that GetOrMake will make none.
  bool HasKernels(const std::vector<Key>& keys);

  // Returns the bytes of each job's kernel, in order: from the cache where it
  // has them, otherwise from `make`, on up to `threads` threads. A key that
  // several jobs or processes want at once is made once. Ends with Share().
  //
  // Rethrows an exception from `make`. Overwrites `*counts` unless it is null.
  std::vector<std::string> GetOrMake(const std::vector<Job>& jobs, int threads,
                                     Counts* counts);

  // Uploads what was made, and those local hits that the remote cache lacks.
  void Share();

 private:
  class Entries;
  std::unique_ptr<Entries> entries_;
};

}  // namespace ingot::cache

#endif  // INGOT_CACHE_CLIENT_H_
