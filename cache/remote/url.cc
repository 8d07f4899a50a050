#include "cache/remote/url.h"

#include <curl/curl.h>

#include <memory>

#include "cache/error.h"

namespace ingot::cache {

std::string SocketIn(std::string_view address) {
  for (const std::string_view prefix : {"unix:///", "unix:/"}) {
    if (address.starts_with(prefix) &&
        !address.substr(prefix.size()).starts_with('/')) {
      return std::string(address.substr(prefix.size() - 1));
    }
  }
  return "";
}

Url ParseUrl(const std::string& text) {
  const size_t query = text.find('?');
  if (query != std::string::npos && text.substr(query) != "?read_only") {
    throw Error("the only option that its URL can have is ?read_only");
  }
  Url url;
  if (text.starts_with("unix:")) {
    url.scheme = "unix";
    url.socket = SocketIn(text.substr(0, query));
    if (url.socket.empty()) {
      throw Error(
          "its URL must give a socket's whole path, as in "
          "unix:///run/cache.sock");
    }
    return url;
  }
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(
      curl_url(), curl_url_cleanup);
  const auto part = [&](CURLUPart which, unsigned flags = 0) {
    char* found = nullptr;
    curl_url_get(parsed.get(), which, &found, flags);
    std::string value = found == nullptr ? "" : found;
    curl_free(found);
    return value;
  };
  const bool valid = curl_url_set(parsed.get(), CURLUPART_URL, text.c_str(),
                                  CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK;
  url.scheme = part(CURLUPART_SCHEME);
  if (!valid || (url.scheme != "http" && url.scheme != "https" &&
                 url.scheme != "grpc" && url.scheme != "grpcs")) {
    throw Error(
        "its URL is not http://, https://, grpc:// or grpcs:// and a host, or "
        "unix:// and a path");
  }
  if (const auto user = part(CURLUPART_USER, CURLU_URLDECODE); !user.empty()) {
    url.user_and_password =
        user + ":" + part(CURLUPART_PASSWORD, CURLU_URLDECODE);
  }
  const std::string port = part(CURLUPART_PORT);
  url.authority = part(CURLUPART_HOST) + (port.empty() ? "" : ":" + port);
  url.host = part(CURLUPART_HOST);
  std::erase_if(url.host, [](char c) { return c == '[' || c == ']'; });
  url.path = part(CURLUPART_PATH);
  url.path.erase(url.path.find_last_not_of('/') + 1);
  url.path.erase(0, url.path.find_first_not_of('/'));
  return url;
}

}  // namespace ingot::cache
