#include "cache/json.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <nlohmann/json.hpp>

#include "cache/error.h"

namespace ingot::cache {
namespace {

using Json = nlohmann::json;

Json Parse(std::string_view text) {
  try {
    return Json::parse(text, nullptr, /*allow_exceptions=*/true,
                       /*ignore_comments=*/true);
  } catch (const Json::parse_error& error) {
    const auto line = 1 + std::ranges::count(text.substr(0, error.byte), '\n');
    throw Error("not valid JSON, near line " + std::to_string(line));
  } catch (const Json::exception&) {
    throw Error("a number is out of range");
  }
}

std::string Format(const Json& value, int indent) {
  return value.dump(indent, ' ', /*ensure_ascii=*/false,
                    Json::error_handler_t::replace);
}

void Require(bool holds, const std::string& name, const char* expected) {
  if (!holds) throw Error(name + " must be " + expected);
}

const Json::object_t& AsObject(const Json& value, const std::string& name) {
  Require(value.is_object(), name, "an object");
  return value.get_ref<const Json::object_t&>();
}

std::string AsString(const Json& value, const std::string& name) {
  Require(value.is_string(), name, "a string");
  return value.get<std::string>();
}

[[noreturn]] void ThrowUnknown(const std::string& name,
                               const std::string& known) {
  const bool is_address = name.find(':') != std::string::npos;
  throw Error((is_address ? "misplaced URL" : "unknown setting " + name) +
              "; the settings here are " + known);
}

struct TextSetting {
  const char* name;
  std::string RemoteSettings::* field;
};

constexpr std::array<TextSetting, 9> kTextSettings = {
    {{"instance_name", &RemoteSettings::instance_name},
     {"basic_auth_file", &RemoteSettings::basic_auth_file},
     {"headers_file", &RemoteSettings::headers_file},
     {"netrc_file", &RemoteSettings::netrc_file},
     {"credential_helper", &RemoteSettings::credential_helper},
     {"ca_file", &RemoteSettings::ca_file},
     {"client_certificate_file", &RemoteSettings::client_certificate_file},
     {"client_key_file", &RemoteSettings::client_key_file},
     {"proxy", &RemoteSettings::proxy}}};

uint64_t AsMilliseconds(const Json& value, const std::string& name) {
  const double seconds = value.is_number() ? value.get<double>() : -1;
  Require(seconds >= 0 && seconds <= 600, name, "a number from 0 to 600");
  return static_cast<uint64_t>(std::ceil(seconds * 1000));
}

void SetText(RemoteSettings& remote, const std::string& name,
             const Json& value) {
  std::string known;
  for (const TextSetting& setting : kTextSettings) {
    if (name == setting.name) {
      remote.*setting.field = AsString(value, name);
      return;
    }
    known.append(setting.name).append(", ");
  }
  ThrowUnknown(
      name,
      known + "read_only, retries, timeout_seconds and upload_wait_seconds");
}

RemoteSettings ParseRemote(const std::string& url, const Json& fields) {
  RemoteSettings remote;
  remote.url = url;
  for (const auto& [name, value] : AsObject(fields, "each of remotes")) {
    if (name == "read_only") {
      Require(value.is_boolean(), name, "true or false");
      remote.read_only = value.get<bool>();
    } else if (name == "retries") {
      Require(value.is_number_unsigned() && value.get<uint64_t>() <= 100, name,
              "a whole number from 0 to 100");
      remote.retries = value.get<uint64_t>();
    } else if (name == "timeout_seconds") {
      remote.timeout_ms = AsMilliseconds(value, name);
      Require(remote.timeout_ms > 0, name, "over 0");
    } else if (name == "upload_wait_seconds") {
      remote.upload_wait_ms = AsMilliseconds(value, name);
    } else {
      SetText(remote, name, value);
    }
  }
  Require(
      remote.client_certificate_file.empty() == remote.client_key_file.empty(),
      "client_certificate_file and client_key_file", "given together");
  return remote;
}

// RFC 3339, as seconds since 1970.
int64_t AsTime(const Json& value, const std::string& name) {
  std::string text = AsString(value, name);
  if (const size_t point = text.find('.'); point != std::string::npos) {
    text.erase(point, text.find_first_not_of("0123456789", point + 1) - point);
  }
  std::tm time{};
  const char* rest = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S%z", &time);
  Require(rest != nullptr && *rest == '\0', name,
          "a time like 2030-01-31T12:00:00Z");
  const int64_t offset = time.tm_gmtoff;  // The next call clears it.
  return timegm(&time) - offset;
}

}  // namespace

SettingsFile ParseSettingsFile(std::string_view text) {
  SettingsFile file;
  if (text.find_first_not_of(" \t\r\n") == std::string_view::npos) return file;
  const Json document = Parse(text);
  for (const auto& [name, value] : AsObject(document, "the document")) {
    if (name == "directory") {
      file.defaults.directory = AsString(value, name);
    } else if (name == "remote_url") {
      file.defaults.remote_url = AsString(value, name);
    } else if (name == "remotes") {
      for (const auto& [url, fields] : AsObject(value, name)) {
        file.remotes.push_back(ParseRemote(url, fields));
      }
    } else {
      ThrowUnknown(name, "directory, remote_url and remotes");
    }
  }
  return file;
}

std::string FormatHelperRequest(std::string_view uri) {
  Json request;
  request["uri"] = uri;
  return Format(request, -1);
}

HelperReply ParseHelperReply(std::string_view text) {
  HelperReply reply;
  const Json document = Parse(text);
  if (AsObject(document, "the reply").contains("expires")) {
    reply.expires = AsTime(document["expires"], "expires");
  }
  if (!document.contains("headers")) return reply;
  for (const auto& [name, values] : AsObject(document["headers"], "headers")) {
    Require(values.is_array(), "each header", "a list of strings");
    for (const Json& value : values) {
      reply.headers.emplace_back(name, AsString(value, "each header value"));
    }
  }
  return reply;
}

std::string FormatStats(std::string_view directory, const Figures& figures) {
  Json stats;
  stats["directory"] = directory;
  for (const auto& [name, value] : figures) stats[name] = value;
  return Format(stats, 2);
}

}  // namespace ingot::cache
