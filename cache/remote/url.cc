#include "cache/remote/url.h"

#include <curl/curl.h>

#include <memory>

#include "cache/error.h"

namespace ingot::cache {

Url ParseUrl(const std::string& text) {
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
  Url url;
  url.scheme = part(CURLUPART_SCHEME);
  if (!valid || (url.scheme != "http" && url.scheme != "https" &&
                 url.scheme != "grpc" && url.scheme != "grpcs")) {
    throw Error(
        "its URL is not http://, https://, grpc:// or grpcs://, then a host");
  }
  if (const auto user = part(CURLUPART_USER, CURLU_URLDECODE); !user.empty()) {
    url.user_and_password =
        user + ":" + part(CURLUPART_PASSWORD, CURLU_URLDECODE);
  }
  const std::string port = part(CURLUPART_PORT);
  url.authority = part(CURLUPART_HOST) + (port.empty() ? "" : ":" + port);
  url.path = part(CURLUPART_PATH);
  url.path.erase(url.path.find_last_not_of('/') + 1);
  url.path.erase(0, url.path.find_first_not_of('/'));

  const std::string query = part(CURLUPART_QUERY);
  if (!query.empty() && query != "read_only") {
    throw Error("the only option that its URL can have is ?read_only");
  }
  return url;
}

}  // namespace ingot::cache
