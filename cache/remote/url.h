// The address of a remote cache.
#ifndef INGOT_CACHE_REMOTE_URL_H_
#define INGOT_CACHE_REMOTE_URL_H_

#include <string>
#include <string_view>

namespace ingot::cache {

// (http|https|grpc|grpcs)://[user:password@]host[:port][/path][?read_only], or
// unix:[//]/path[?read_only], which is gRPC without TLS.
struct Url {
  std::string scheme;
  std::string user_and_password;
  std::string host;       // An IPv6 address has no brackets.
  std::string authority;  // The host, and the port if it was given.
  std::string path;       // No slash at either end. For gRPC, the instance.

  std::string socket;  // For unix, in place of the four above.

  // Without credentials, options or a final slash.
  std::string Base() const {
    if (!socket.empty()) return "unix://" + socket;
    return scheme + "://" + authority + (path.empty() ? "" : "/" + path);
  }
};

// Throws an Error that does not quote the text.
Url ParseUrl(const std::string& text);

// The path of a unix: address. Empty for any other text.
std::string SocketIn(std::string_view address);

}  // namespace ingot::cache

#endif  // INGOT_CACHE_REMOTE_URL_H_
