// The remote tier: a Bazel cache that may be slow, dead or wrong.
#ifndef INGOT_CACHE_REMOTE_REMOTE_H_
#define INGOT_CACHE_REMOTE_REMOTE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "cache/remote/credentials.h"
#include "cache/remote/health.h"
#include "cache/remote/kernels.h"
#include "cache/settings.h"

namespace ingot::cache {

struct RemoteResult {
  Kernels kernels = {};
  bool failed = false;
  std::string warning = {};  // Empty after the first of an outage.
};

// Calls may overlap. They never throw, and return within the settings' timeout.
class Remote {
 public:
  explicit Remote(RemoteSettings settings) : settings_(std::move(settings)) {}

  RemoteResult Fetch(std::vector<Key> keys);
  RemoteResult Upload(Kernels kernels);

 private:
  using Exchange = std::function<Fetched(Transport&)>;

  RemoteResult Run(Direction direction, Exchange exchange);
  RemoteResult Attempt(Direction direction, const Exchange& exchange);
  std::unique_ptr<Transport> Connect(Clock::time_point deadline);

  const RemoteSettings settings_;
  Credentials credentials_;

  std::mutex mutex_;  // Guards what follows.
  Health health_;
  bool probing_ = false;
  std::jthread probe_;
};

// Stands for a remote cache's address in the store, which never holds one.
uint64_t RemoteId(const RemoteSettings& settings);

// One Remote for each set of settings, shared by the daemon's clients.
class Remotes {
 public:
  Remote& For(const RemoteSettings& settings);

 private:
  std::mutex mutex_;
  std::map<std::string, Remote> remotes_;
};

}  // namespace ingot::cache

#endif  // INGOT_CACHE_REMOTE_REMOTE_H_
