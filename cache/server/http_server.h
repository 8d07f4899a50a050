// Bazel's HTTP cache protocol over a Store. Only http_server.cc includes the
// HTTP library.
#ifndef INGOT_CACHE_SERVER_HTTP_SERVER_H_
#define INGOT_CACHE_SERVER_HTTP_SERVER_H_

#include <cstdint>
#include <memory>
#include <string>

#include "cache/server/access.h"
#include "cache/store.h"

namespace ingot::cache {

struct ListenAddress {
  std::string host;
  int port = 0;  // Zero picks a free one.
};

// Parses HOST:PORT or [IPV6]:PORT.
ListenAddress ParseListenAddress(const std::string& text);

struct HttpOptions {
  ListenAddress address;
  std::string tls_certificate;  // PEM files; both empty for plain HTTP.
  std::string tls_key;
  uint64_t max_blob_bytes = 0;
};

class HttpServer {
 public:
  // Serves from its own threads until destroyed. Throws if it cannot listen.
  HttpServer(Store& store, Access access, const HttpOptions& options);

  // Gives the transfers under way some seconds to finish.
  ~HttpServer();

  const std::string& url() const;

 private:
  class Impl;
  const std::unique_ptr<Impl> impl_;
};

}  // namespace ingot::cache

#endif  // INGOT_CACHE_SERVER_HTTP_SERVER_H_
