// Who may read from and write to the server.
#ifndef INGOT_CACHE_SERVER_ACCESS_H_
#define INGOT_CACHE_SERVER_ACCESS_H_

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

namespace ingot::cache {

enum class Verdict : uint16_t {
  kAllowed = 200,
  kNeedsCredentials = 401,
  kForbidden = 403,
};

struct AccessOptions {
  // Files with one credential a line: `user:password`, or a bearer token.
  std::string read_credentials;
  std::string write_credentials;
  bool allow_anonymous_writes = false;
};

// Anyone may read unless there are read credentials; write credentials read
// too. Entries are executable code, so anyone may write only when that is asked
// for, or on a loopback address with no credentials of either kind.
class Access {
 public:
  // Throws if a file is unreadable or lists no one.
  Access(const AccessOptions& options, std::string_view listen_host);

  // `authorization` is that header's value, or empty.
  Verdict MayRead(std::string_view authorization) const;
  Verdict MayWrite(std::string_view authorization) const;

  bool has_writers() const { return anyone_writes_ || !writers_.empty(); }

 private:
  // Hashes of header values, so that timing tells nothing of the secrets.
  std::set<std::string> readers_;
  std::set<std::string> writers_;
  bool anyone_writes_;
};

}  // namespace ingot::cache

#endif  // INGOT_CACHE_SERVER_ACCESS_H_
