// The per-user settings file, and the defaults.
#ifndef INGOT_CACHE_SETTINGS_H_
#define INGOT_CACHE_SETTINGS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cache/client.h"

namespace ingot::cache {

// How to reach one remote cache. docs/cache.md explains each field. The daemon
// serves many clients, so all that comes from a client's environment is here.
struct RemoteSettings {
  std::string url;  // Empty: no remote cache.
  bool read_only = false;
  std::string instance_name;
  std::string basic_auth_file;
  std::string headers_file;
  std::string netrc_file;
  std::string credential_helper;
  std::vector<std::string> helper_environment;
  std::string ca_file;
  std::string client_certificate_file;
  std::string client_key_file;
  std::string proxy;     // Empty: connect directly.
  std::string no_proxy;  // As the variable of that name.
  uint64_t timeout_ms = 5000;
  uint64_t upload_wait_ms = 250;
  uint64_t retries = 5;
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
