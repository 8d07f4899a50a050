// The headers that authenticate us to a remote cache.
#ifndef INGOT_CACHE_REMOTE_CREDENTIALS_H_
#define INGOT_CACHE_REMOTE_CREDENTIALS_H_

#include <mutex>

#include "cache/json.h"
#include "cache/posix.h"
#include "cache/remote/url.h"
#include "cache/settings.h"

namespace ingot::cache {

// Calls may overlap. No error message holds a secret.
class Credentials {
 public:
  // Reads the files anew, and the helper's answer once it is a few minutes old.
  // Names come back in lower case, as gRPC requires.
  Headers Get(const RemoteSettings& settings, const Url& url,
              Clock::time_point deadline);

  // Makes the next Get() ask the helper, whose token may have expired.
  void Forget();

 private:
  std::mutex mutex_;
  Headers from_helper_;
  Clock::time_point helper_valid_until_;
};

}  // namespace ingot::cache

#endif  // INGOT_CACHE_REMOTE_CREDENTIALS_H_
