#include "cache/remote/credentials.h"

#include <algorithm>
#include <cctype>
#include <ctime>
#include <utility>

#include "cache/base64.h"
#include "cache/error.h"
#include "cache/process.h"
#include "cache/remote/netrc.h"

namespace ingot::cache {
namespace {

using std::chrono::seconds;

// For an answer that does not say when it expires.
constexpr seconds kHelperAnswerLife(300);
// A token must still be good when the requests that carry it arrive.
constexpr seconds kExpiryMargin(10);

HelperReply AskHelper(const RemoteSettings& settings, const Url& url,
                      Clock::time_point deadline) {
  const std::string& helper = settings.credential_helper;
  // Bazel presents gRPC addresses to helpers as HTTP ones.
  Url as_http = url;
  as_http.scheme = url.scheme.ends_with('s') ? "https" : "http";
  const ProcessResult result =
      RunProcess({.arguments = {helper, "get"},
                  .environment = settings.helper_environment,
                  .input = FormatHelperRequest(as_http.Base())},
                 deadline);
  if (!result.succeeded) {
    throw Error(helper + " failed" +
                (result.complaint.empty() ? "" : ": " + result.complaint));
  }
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
    const std::unique_lock lock(mutex_, deadline);
    if (!lock) throw Error(settings.credential_helper + " timed out");
    // The wall clock goes on while a laptop sleeps, as a token's life does.
    const int64_t now = std::time(nullptr);
    if (refused_.exchange(false) || now >= helper_valid_until_) {
      helper_valid_until_ = 0;
      HelperReply reply = AskHelper(settings, url, deadline);
      from_helper_ = std::move(reply.headers);
      helper_valid_until_ = reply.expires
                                ? *reply.expires - kExpiryMargin.count()
                                : now + kHelperAnswerLife.count();
    }
    headers = from_helper_;
  }
  if (!settings.headers_file.empty()) {
    AddHeadersFrom(settings.headers_file, headers);
  }
  for (auto& [name, value] : headers) Normalize(name, value);
  std::string basic = settings.basic_auth_file.empty()
                          ? url.user_and_password
                          : ReadUserAndPassword(settings.basic_auth_file);
  if (basic.empty() && headers.empty() && !settings.netrc_file.empty() &&
      !url.host.empty()) {
    basic = FindInNetrc(ReadSmallFile(settings.netrc_file), url.host);
  }
  if (!basic.empty()) {
    headers.emplace_back("authorization", "Basic " + ToBase64(basic));
  }
  return headers;
}

}  // namespace ingot::cache
