// The address of a remote cache.
#ifndef INGOT_CACHE_REMOTE_URL_H_
#define INGOT_CACHE_REMOTE_URL_H_

#include <string>

namespace ingot::cache {

// (http|https|grpc|grpcs)://[user:password@]host[:port][/path][?read_only]
struct Url {
  std::string scheme;
  std::string user_and_password;
  std::string authority;  // The host, and the port if it was given.
  std::string path;       // No slash at either end. For gRPC, the instance.

  // Without credentials, options or a final slash.
  std::string Base() const {
    return scheme + "://" + authority + (path.empty() ? "" : "/" + path);
  }
};

// Throws an Error that does not quote the text.
Url ParseUrl(const std::string& text);

}  // namespace ingot::cache

#endif  // INGOT_CACHE_REMOTE_URL_H_
