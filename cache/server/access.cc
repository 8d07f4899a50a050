#include "cache/server/access.h"

#include <arpa/inet.h>

#include <algorithm>
#include <cctype>

#include "cache/base64.h"
#include "cache/error.h"
#include "cache/posix.h"
#include "cache/reapi.h"

namespace ingot::cache {
namespace {

// Any other name may resolve to any address.
bool IsLoopback(const std::string& host) {
  in_addr address{};
  return host == "localhost" || host == "::1" ||
         (inet_pton(AF_INET, host.c_str(), &address) == 1 &&
          ntohl(address.s_addr) >> 24 == 127);
}

std::string Fingerprint(std::string_view authorization) {
  const size_t space = std::min(authorization.find(' '), authorization.size());
  std::string scheme(authorization.substr(0, space));
  for (char& letter : scheme) letter = static_cast<char>(std::tolower(letter));
  std::string secret(authorization.substr(space));
  if (scheme == "basic") {
    // Some releases of Bazel use the URL-safe alphabet.
    std::ranges::replace(secret, '-', '+');
    std::ranges::replace(secret, '_', '/');
    std::erase(secret, '=');
  }
  return Sha256().Update(scheme).Update(secret).Finish();
}

std::set<std::string> LoadCredentials(const std::string& path) {
  std::set<std::string> fingerprints;
  if (path.empty()) return fingerprints;
  const std::string text = ReadSmallFile(path);
  for (const std::string_view line : MeaningfulLines(text)) {
    const bool is_token = line.find(':') == std::string_view::npos;
    fingerprints.insert(Fingerprint(is_token ? "Bearer " + std::string(line)
                                             : "Basic " + ToBase64(line)));
  }
  if (fingerprints.empty()) {
    throw Error(path + " lists no one; write user:password or a token a line");
  }
  return fingerprints;
}

}  // namespace

Access::Access(const AccessOptions& options, std::string_view listen_host)
    : readers_(LoadCredentials(options.read_credentials)),
      writers_(LoadCredentials(options.write_credentials)),
      anyone_writes_(options.allow_anonymous_writes ||
                     (readers_.empty() && writers_.empty() &&
                      IsLoopback(std::string(listen_host)))) {}

Verdict Access::MayRead(std::string_view authorization) const {
  if (readers_.empty()) return Verdict::kAllowed;
  const std::string who = Fingerprint(authorization);
  return readers_.contains(who) || writers_.contains(who)
             ? Verdict::kAllowed
             : Verdict::kNeedsCredentials;
}

Verdict Access::MayWrite(std::string_view authorization) const {
  if (anyone_writes_) return Verdict::kAllowed;
  const std::string who = Fingerprint(authorization);
  if (writers_.contains(who)) return Verdict::kAllowed;
  return writers_.empty() || readers_.contains(who)
             ? Verdict::kForbidden
             : Verdict::kNeedsCredentials;
}

}  // namespace ingot::cache
