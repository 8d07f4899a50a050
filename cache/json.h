// The JSON documents of the cache, together because the JSON library is slow to
// compile. No error message quotes a value: it may be an address or a secret.
#ifndef INGOT_CACHE_JSON_H_
#define INGOT_CACHE_JSON_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cache/client.h"
#include "cache/settings.h"

namespace ingot::cache {

struct SettingsFile {
  Settings defaults;
  std::vector<RemoteSettings> remotes;
};

SettingsFile ParseSettingsFile(std::string_view text);

using Headers = std::vector<std::pair<std::string, std::string>>;

struct HelperReply {
  Headers headers;
  std::optional<int64_t> expires;  // In seconds since 1970.
};

// The two messages of Bazel's credential helper protocol.
std::string FormatHelperRequest(std::string_view uri);
HelperReply ParseHelperReply(std::string_view text);

using Figures = std::vector<std::pair<std::string, uint64_t>>;

std::string FormatStats(std::string_view directory, const Figures& figures);

}  // namespace ingot::cache

#endif  // INGOT_CACHE_JSON_H_
