#include "cache/json.h"

#include <algorithm>
#include <cmath>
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

[[noreturn]] void ThrowUnknown(const std::string& name, const char* known) {
  const bool is_address = name.find(':') != std::string::npos;
  throw Error((is_address ? "misplaced URL" : "unknown setting " + name) +
              "; the settings here are " + known);
}

RemoteSettings ParseRemote(const std::string& url, const Json& fields) {
  RemoteSettings remote;
  remote.url = url;
  for (const auto& [name, value] : AsObject(fields, "each of remotes")) {
    if (name == "read_only") {
      Require(value.is_boolean(), name, "true or false");
      remote.read_only = value.get<bool>();
    } else if (name == "basic_auth_file") {
      remote.basic_auth_file = AsString(value, name);
    } else if (name == "headers_file") {
      remote.headers_file = AsString(value, name);
    } else if (name == "credential_helper") {
      remote.credential_helper = AsString(value, name);
    } else if (name == "ca_file") {
      remote.ca_file = AsString(value, name);
    } else if (name == "timeout_seconds") {
      const double seconds = value.is_number() ? value.get<double>() : 0;
      Require(seconds > 0 && seconds <= 600, name, "over 0 and at most 600");
      remote.timeout_ms = static_cast<uint64_t>(std::ceil(seconds * 1000));
    } else {
      ThrowUnknown(name,
                   "read_only, basic_auth_file, headers_file, "
                   "credential_helper, ca_file and timeout_seconds");
    }
  }
  return remote;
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

Headers ParseHelperReply(std::string_view text) {
  Headers headers;
  const Json reply = Parse(text);
  if (!AsObject(reply, "the reply").contains("headers")) return headers;
  for (const auto& [name, values] : AsObject(reply["headers"], "headers")) {
    Require(values.is_array(), "each header", "a list of strings");
    for (const Json& value : values) {
      headers.emplace_back(name, AsString(value, "each header value"));
    }
  }
  return headers;
}

std::string FormatStats(std::string_view directory, const Figures& figures) {
  Json stats;
  stats["directory"] = directory;
  for (const auto& [name, value] : figures) stats[name] = value;
  return Format(stats, 2);
}

}  // namespace ingot::cache
