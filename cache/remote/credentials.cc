#include "cache/remote/credentials.h"

#include <algorithm>
#include <cctype>

#include "cache/base64.h"
#include "cache/error.h"

namespace ingot::cache {
namespace {

constexpr std::chrono::minutes kHelperAnswerLife(5);

Headers AskHelper(const std::string& helper, const Url& url,
                  Clock::time_point deadline) {
  // Bazel presents gRPC addresses to helpers as HTTP ones.
  Url as_http = url;
  as_http.scheme = url.scheme.ends_with('s') ? "https" : "http";
  // The daemon's library path would give the helper the wrong libraries.
  const ProcessResult result =
      RunProcess({.arguments = {helper, "get"},
                  .input = FormatHelperRequest(as_http.Base()),
                  .library_path = "/nonexistent"},
                 deadline);
  if (!result.succeeded) throw Error(helper + " failed");
  try {
    return ParseHelperReply(result.output);
  } catch (const Error& error) {
    throw Error("the answer of " + helper + ": " + error.what());
  }
}

void AddHeadersFrom(const std::string& path, Headers& headers) {
  const std::string text = ReadSmallFile(path);
  for (const std::string_view line : MeaningfulLines(text)) {
    const size_t colon = line.find(':');
    const size_t value = line.find_first_not_of(" \t", colon + 1);
    if (colon == std::string_view::npos || value == std::string_view::npos) {
      throw Error("each line of " + path + " must be 'Name: value'");
    }
    headers.emplace_back(line.substr(0, colon), line.substr(value));
  }
}

std::string ReadUserAndPassword(const std::string& path) {
  const std::string text = ReadSmallFile(path);
  const auto lines = MeaningfulLines(text);
  if (lines.size() != 1 || lines[0].find(':') == std::string_view::npos) {
    throw Error(path + " must hold one line, 'user:password'");
  }
  return std::string(lines[0]);
}

// gRPC aborts the process on a header outside these rules.
void Normalize(std::string& name, const std::string& value) {
  for (char& letter : name) letter = static_cast<char>(std::tolower(letter));
  if (name.empty() ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") !=
          std::string::npos ||
      std::ranges::any_of(value, [](char c) { return c < ' ' || c > '~'; })) {
    throw Error("a credential header has a character that is not allowed");
  }
}

}  // namespace

Headers Credentials::Get(const RemoteSettings& settings, const Url& url,
                         Clock::time_point deadline) {
  Headers headers;
  if (!settings.credential_helper.empty()) {
    const std::scoped_lock lock(mutex_);
    if (Clock::now() >= helper_valid_until_) {
      from_helper_ = AskHelper(settings.credential_helper, url, deadline);
      helper_valid_until_ = Clock::now() + kHelperAnswerLife;
    }
    headers = from_helper_;
  }
  if (!settings.headers_file.empty()) {
    AddHeadersFrom(settings.headers_file, headers);
  }
  const std::string basic = settings.basic_auth_file.empty()
                                ? url.user_and_password
                                : ReadUserAndPassword(settings.basic_auth_file);
  if (!basic.empty()) {
    headers.emplace_back("authorization", "Basic " + ToBase64(basic));
  }
  for (auto& [name, value] : headers) Normalize(name, value);
  return headers;
}

void Credentials::Forget() {
  const std::scoped_lock lock(mutex_);
  helper_valid_until_ = {};
}

}  // namespace ingot::cache
