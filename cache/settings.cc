#include "cache/settings.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <climits>
#include <cmath>
#include <cstdlib>
#include <initializer_list>
#include <vector>

#include "cache/error.h"
#include "cache/json.h"
#include "cache/posix.h"

namespace ingot::cache {
namespace {

// Bazel gives actions no HOME, so the password database stands in.
std::string FindHome() {
  std::string home = GetEnvironment("HOME");
  if (!home.empty()) return home;
  passwd entry{};
  passwd* found = nullptr;
  std::vector<char> buffer(1 << 16);
  getpwuid_r(geteuid(), &entry, buffer.data(), buffer.size(), &found);
  return found == nullptr ? "" : found->pw_dir;
}

// A path under an XDG base folder; empty for a user with no home.
std::string UserPath(const char* variable, const char* default_in_home,
                     const char* rest) {
  const std::string base = GetEnvironment(variable);
  if (base.starts_with('/')) return base + rest;
  const std::string home = FindHome();
  return home.empty() ? "" : home + default_in_home + rest;
}

// The folder in which the wrappers install everything.
std::string FindIngotHome() {
  const std::string chosen = GetEnvironment("INGOT_HOME");
  if (!chosen.empty()) return chosen;
  // Bazel hides the variables that say so from its actions, but the libraries
  // that it hands them are there, as envs/<name>/<marker>.
  std::array<char, PATH_MAX> marker{};
  if (GetEnvironment("HOME").empty() &&
      GetEnvironment("XDG_CACHE_HOME").empty() &&
      realpath(GetEnvironment("INGOT_LIBS_ENV").c_str(), marker.data())) {
    const std::string path = marker.data();
    const size_t end = path.rfind("/envs/libs-");
    if (end != std::string::npos) return path.substr(0, end);
  }
  return UserPath("XDG_CACHE_HOME", "/.cache", "/ingot");
}

std::string ExpandHome(const std::string& path) {
  return path.starts_with("~/") ? FindHome() + path.substr(1) : path;
}

std::string MakeAbsolute(const std::string& path) {
  if (path.starts_with('/')) return path;
  std::array<char, PATH_MAX> current{};
  if (getcwd(current.data(), current.size()) == nullptr) {
    ThrowErrno("cannot find the current folder");
  }
  return current.data() + ("/" + path);
}

SettingsFile LoadSettingsFile() {
  const std::string path =
      UserPath("XDG_CONFIG_HOME", "/.config", "/ingot/cache.json");
  if (access(path.c_str(), F_OK) != 0) return {};
  const std::string text = ReadSmallFile(path);
  SettingsFile file;
  try {
    file = ParseSettingsFile(text);
  } catch (const Error& error) {
    throw Error(path + ": " + error.what());
  }
  const auto anchor = [&](std::string& value) {
    value = ExpandHome(value);
    if (value.empty() || value.starts_with('/')) return;
    value.insert(0, path.substr(0, path.rfind('/') + 1));
  };
  anchor(file.defaults.directory);
  for (RemoteSettings& remote : file.remotes) {
    anchor(remote.basic_auth_file);
    anchor(remote.headers_file);
    anchor(remote.credential_helper);
    anchor(remote.netrc_file);
    anchor(remote.ca_file);
    anchor(remote.client_certificate_file);
    anchor(remote.client_key_file);
  }
  return file;
}

std::string_view WithoutOptions(std::string_view url) {
  url = url.substr(0, url.find('?'));
  while (url.ends_with('/')) url.remove_suffix(1);
  return url;
}

std::string FirstVariable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    std::string value = GetEnvironment(name);
    if (!value.empty()) return value;
  }
  return "";
}

// The variables that curl and gRPC themselves would read, in their order.
std::string ProxyVariableFor(const std::string& url) {
  if (url.starts_with("grpc")) {
    return FirstVariable({"grpc_proxy", "https_proxy", "http_proxy"});
  }
  if (url.starts_with("https:")) {
    return FirstVariable(
        {"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"});
  }
  if (url.starts_with("http:")) {
    return FirstVariable({"http_proxy", "all_proxy", "ALL_PROXY"});
  }
  return "";
}

// Bazel gives its actions neither HOME nor PATH, and most helpers need both.
std::vector<std::string> HelperEnvironment() {
  std::vector<std::string> variables = ListEnvironment();
  if (std::getenv("HOME") == nullptr) variables.push_back("HOME=" + FindHome());
  if (std::getenv("PATH") == nullptr) {
    variables.emplace_back("PATH=/usr/local/bin:/usr/bin:/bin");
  }
  return variables;
}

std::string ReadableOrEmpty(const std::string& path) {
  return access(path.c_str(), R_OK) == 0 ? MakeAbsolute(path) : "";
}

void FillFromEnvironment(RemoteSettings& remote) {
  if (remote.proxy.empty()) {
    remote.proxy = ProxyVariableFor(remote.url);
    remote.no_proxy = remote.url.starts_with("grpc")
                          ? FirstVariable({"no_grpc_proxy", "no_proxy"})
                          : FirstVariable({"no_proxy", "NO_PROXY"});
  } else if (remote.proxy == "none") {
    remote.proxy.clear();
  }
  if (remote.ca_file.empty()) {
    remote.ca_file = ReadableOrEmpty(GetEnvironment("SSL_CERT_FILE"));
  }
  if (remote.netrc_file.empty()) {
    const std::string named = GetEnvironment("NETRC");
    remote.netrc_file =
        ReadableOrEmpty(named.empty() ? FindHome() + "/.netrc" : named);
  }
  if (!remote.credential_helper.empty()) {
    remote.helper_environment = HelperEnvironment();
  }
}

// Credentials go only to the URL that they are listed under, so a workspace's
// .bazelrc cannot send them elsewhere.
RemoteSettings ResolveRemote(const std::string& url, const SettingsFile& file) {
  RemoteSettings remote;
  if (url.empty() || url == "none") return remote;
  for (const RemoteSettings& listed : file.remotes) {
    if (WithoutOptions(listed.url) == WithoutOptions(url)) remote = listed;
  }
  remote.url = url;
  if (url.ends_with("?read_only")) remote.read_only = true;
  FillFromEnvironment(remote);
  return remote;
}

}  // namespace

ResolvedSettings Resolve(const Settings& given) {
  const SettingsFile file = LoadSettingsFile();
  std::string directory = ExpandHome(given.directory);
  if (directory.empty()) directory = file.defaults.directory;
  if (directory.empty()) directory = GetEnvironment("INGOT_CACHE_DIR");
  if (directory.empty()) {
    const std::string home = FindIngotHome();
    if (home.empty()) {
      throw Error("this user has no home folder; name a folder with --cache");
    }
    directory = home + "/kernels";
  }
  const std::string& url =
      given.remote_url.empty() ? file.defaults.remote_url : given.remote_url;
  return {.directory = MakeAbsolute(directory),
          .remote = ResolveRemote(url, file)};
}

uint64_t ParseByteCount(std::string_view text) {
  double count = 0;
  const char* const end = text.data() + text.size();
  std::string unit(std::from_chars(text.data(), end, count).ptr, end);
  std::erase(unit, ' ');
  for (char& letter : unit) letter = static_cast<char>(std::toupper(letter));
  const size_t power = std::string_view("KMGT").find(unit[0]);
  if (power != std::string_view::npos) {
    count = std::ldexp(count, 10 * static_cast<int>(power + 1));
    unit.erase(0, unit.ends_with("IB") ? 2 : 1);
  }
  if (!(count >= 1 && count < 0x1p62) || !(unit.empty() || unit == "B")) {
    throw Error("'" + std::string(text) +
                "' is not a size; write one like 500M or 20G");
  }
  return static_cast<uint64_t>(count);
}

}  // namespace ingot::cache
