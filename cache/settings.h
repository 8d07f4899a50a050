// The per-user settings file, and the defaults.
#ifndef INGOT_CACHE_SETTINGS_H_
#define INGOT_CACHE_SETTINGS_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "cache/client.h"

namespace ingot::cache {

// How to reach one remote cache. docs/cache.md explains each field.
struct RemoteSettings {
  std::string url;  // Empty: no remote cache.
  bool read_only = false;
  std::string basic_auth_file;
  std::string headers_file;
  std::string credential_helper;
  std::string ca_file;
  uint64_t timeout_ms = 5000;
};

struct ResolvedSettings {
  std::string directory;  // Absolute.
  RemoteSettings remote;
};

// Fills in what `given` leaves empty. Throws if the settings file is malformed.
ResolvedSettings Resolve(const Settings& given);

// Parses "1000", "64K", "1.5G" or "10GiB", in powers of 1024.
uint64_t ParseByteCount(std::string_view text);

}  // namespace ingot::cache

#endif  // INGOT_CACHE_SETTINGS_H_
