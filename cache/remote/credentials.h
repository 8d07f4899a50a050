// The headers that authenticate us to a remote cache.
#ifndef INGOT_CACHE_REMOTE_CREDENTIALS_H_
#define INGOT_CACHE_REMOTE_CREDENTIALS_H_

#include <atomic>
#include <cstdint>
#include <mutex>

#include "cache/json.h"
#include "cache/posix.h"
#include "cache/remote/url.h"
#include "cache/settings.h"

namespace ingot::cache {

// Calls may overlap. No error message holds a secret.
class Credentials {
 public:
  // Reads the files anew, and the helper's answer once it has expired.
  // Names come back in lower case, as gRPC requires.
  Headers Get(const RemoteSettings& settings, const Url& url,
              Clock::time_point deadline);

  // Makes the next Get() ask the helper: the server has refused its token.
  void Forget() { refused_ = true; }

 private:
  std::atomic<bool> refused_ = false;
  std::timed_mutex mutex_;  // Guards what follows.
  Headers from_helper_;
  int64_t helper_valid_until_ = 0;  // In seconds since 1970.
};

}  // namespace ingot::cache

#endif  // INGOT_CACHE_REMOTE_CREDENTIALS_H_
