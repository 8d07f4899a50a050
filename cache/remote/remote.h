// The remote tier: a Bazel cache that may be slow, dead or wrong.
#ifndef INGOT_CACHE_REMOTE_REMOTE_H_
#define INGOT_CACHE_REMOTE_REMOTE_H_

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "cache/remote/credentials.h"
#include "cache/remote/health.h"
#include "cache/remote/kernels.h"
#include "cache/remote/upload_queue.h"
#include "cache/settings.h"
#include "cache/store.h"

namespace ingot::cache {

struct RemoteResult {
  Kernels kernels = {};      // Those that arrived, even if others did not.
  std::string warning = {};  // Empty after the first of an outage.
};

// Calls may overlap. The server's faults never make them throw.
class Remote {
 public:
  // Uploads come from `store`, which also keeps the counts. `stop` ends them.
  Remote(RemoteSettings settings, Store& store, std::stop_token stop);

  // Returns within the settings' timeout.
  RemoteResult Fetch(std::vector<Key> keys);

  // Returns at once.
  void Share(const std::vector<Key>& keys, Sharing sharing) {
    uploads_.Add(keys, sharing);
  }

  // Waits for as long as the settings allow a build to. Returns a warning about
  // an upload, which may be an earlier build's, or an empty string.
  std::string AwaitUploads();

  // Returns the cause of a failed upload since the last call, if there was one.
  std::string Flush(Clock::time_point deadline);

  bool IsBusy();

 private:
  RemoteResult Download(const std::vector<Key>& keys);
  bool Upload(UploadQueue::Batch batch);
  // Sends some of `batch`, and takes them out. Returns whether any arrived.
  bool UploadSome(Transport& transport, UploadQueue::Batch& batch);

  // Calls `talk`, and once more if a helper has a new token for a refused one.
  void Converse(Exchange& exchange,
                const std::function<void(Transport&)>& talk);
  std::unique_ptr<Transport> Connect(Exchange& exchange);
  // Returns a warning, or an empty string. Needs `mutex_`.
  std::string Record(Direction direction, const std::string& failure,
                     Clock::time_point start);

  const RemoteSettings settings_;
  Store& store_;
  const std::stop_token stop_;
  Credentials credentials_;

  std::mutex mutex_;  // Guards the five below.
  Health health_;
  std::string upload_warning_;
  std::string unflushed_failure_;
  bool probing_ = false;
  std::jthread probe_;

  UploadQueue uploads_;
};

// One Remote for each set of settings, shared by the daemon's clients. Calls
// may overlap.
class Remotes {
 public:
  explicit Remotes(Store& store) : store_(store) {}

  std::shared_ptr<Remote> For(const RemoteSettings& settings);

  // As Remote's, over all of them.
  std::string Flush(Clock::time_point deadline);
  bool IsBusy();

  // Makes every exchange, present and future, give up.
  void Cancel() { stop_.request_stop(); }
  // Waits for their threads, so that the store may go.
  void Close();

 private:
  Store& store_;
  std::stop_source stop_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Remote>> remotes_;
};

}  // namespace ingot::cache

#endif  // INGOT_CACHE_REMOTE_REMOTE_H_
