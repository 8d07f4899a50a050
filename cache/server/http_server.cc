#include "cache/server/http_server.h"

#define CPPHTTPLIB_OPENSSL_SUPPORT
#define CPPHTTPLIB_LISTEN_BACKLOG 4096
#define CPPHTTPLIB_KEEPALIVE_TIMEOUT_CHECK_INTERVAL_USECOND 200000
#include <httplib.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <condition_variable>
#include <limits>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "cache/error.h"
#include "cache/server/bazel_cache.h"
#include "cache/server/hot_blobs.h"
#include "cache/server/metrics.h"
#include "cache/server/quiet_connections.h"

namespace ingot::cache {
namespace {

using httplib::Request;
using httplib::Response;
using Routing = httplib::Server::HandlerResponse;

constexpr int kMaxConnections = 2048;
constexpr std::chrono::seconds kIdleTimeout(15);
constexpr std::chrono::seconds kStopGrace(10);
constexpr size_t kHotBytes = size_t{256} << 20;
constexpr size_t kMaxHotBlobBytes = size_t{2} << 20;
// Up to here, copying a body behind its headers costs less than a second write.
constexpr size_t kMaxCopiedBytes = size_t{64} << 10;
constexpr const char* kBinary = "application/octet-stream";

// A count of things under way that can be waited on.
class Activity {
 public:
  // Counts until the last copy of the result is gone.
  std::shared_ptr<void> Begin() {
    const std::scoped_lock lock(mutex_);
    ++count_;
    return {nullptr, [this](void* /*unused*/) {
              const std::scoped_lock end(mutex_);
              --count_;
              ended_.notify_all();
            }};
  }

  // Returns whether fewer than `limit` were left in time.
  bool WaitForFewerThan(int limit, std::chrono::milliseconds patience) {
    std::unique_lock lock(mutex_);
    return ended_.wait_for(lock, patience, [&] { return count_ < limit; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable ended_;
  int count_ = 0;
};

// The store needs descriptors too.
int MostConnections() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  return static_cast<int>(
      std::min<rlim_t>(kMaxConnections, files.rlim_cur / 2));
}

// The library's own pool can leave a new connection queued behind idle ones.
class ThreadPerConnection : public httplib::TaskQueue {
 public:
  explicit ThreadPerConnection(int port) : port_(port) {}

  // When full, stalled clients make way, so that they cannot lock others out.
  bool enqueue(std::function<void()> serve) override {
    try {
      for (std::chrono::milliseconds patience(0);
           !threads_.WaitForFewerThan(limit_, patience);
           patience = std::chrono::milliseconds(100)) {
        CloseQuietestConnections(port_, limit_ / 16 + 1);
      }
      std::thread([serve = std::move(serve), held = threads_.Begin()] {
        serve();
      }).detach();
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }

  void shutdown() override {
    while (!threads_.WaitForFewerThan(1, kIdleTimeout)) continue;
  }

 private:
  const int port_;
  const int limit_ = MostConnections();
  Activity threads_;
};

void Say(Response& response, int status, const std::string& text) {
  response.status = status;
  response.set_content(text + "\n", "text/plain");
}

std::unique_ptr<httplib::Server> MakeServer(const HttpOptions& options) {
  if (options.tls_certificate.empty()) {
    return std::make_unique<httplib::Server>();
  }
  auto server = std::make_unique<httplib::SSLServer>(
      options.tls_certificate.c_str(), options.tls_key.c_str());
  if (!server->is_valid()) {
    throw Error(options.tls_certificate + " and " + options.tls_key +
                " are not a PEM certificate and its key");
  }
  return server;
}

}  // namespace

class HttpServer::Impl {
 public:
  Impl(Store& store, Access access, const HttpOptions& options)
      : store_(store),
        access_(std::move(access)),
        max_blob_bytes_(options.max_blob_bytes),
        server_(MakeServer(options)) {
    Configure();
    Route();
    Bind(options);
    listener_ = std::jthread([this] { server_->listen_after_bind(); });
    server_->wait_until_ready();
  }

  ~Impl() {
    stopping_ = true;
    transfers_.WaitForFewerThan(1, kStopGrace);
    out_of_grace_ = true;
    server_->stop();
  }

  const std::string& url() const { return url_; }

 private:
  void Configure() {
    server_->set_tcp_nodelay(true);
    server_->set_keep_alive_max_count(std::numeric_limits<int>::max());
    server_->set_keep_alive_timeout(kIdleTimeout.count());
    server_->set_read_timeout(kIdleTimeout.count());
    server_->set_write_timeout(kIdleTimeout.count());
    server_->set_payload_max_length(max_blob_bytes_);
    // By default, a second server could take the same port.
    server_->set_socket_options([](socket_t socket) {
      const int on = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
    });
  }

  void Route() {
    server_->set_expect_100_continue_handler(
        [this](const Request& request, Response& response) {
          return request.method != "PUT" || AdmitUpload(request, response)
                     ? 100
                     : response.status;
        });
    server_->set_pre_routing_handler(
        [this](const Request& request, Response& response) {
          return Dispatch(request, response);
        });
    server_->Put(".*", [this](const Request& request, Response& response,
                              const httplib::ContentReader& body) {
      Receive(request, response, body);
    });
    server_->set_post_routing_handler(
        [this](const Request& request, Response& response) {
          Conclude(request, response);
        });
  }

  void Bind(const HttpOptions& options) {
    const auto& [host, wanted] = options.address;
    const std::string shown =
        host.find(':') == std::string::npos ? host : "[" + host + "]";
    const int port = wanted == 0 ? server_->bind_to_any_port(host)
                     : server_->bind_to_port(host, wanted) ? wanted
                                                           : -1;
    if (port < 0) {
      throw Error("cannot listen on " + shown + ":" + std::to_string(wanted) +
                  "; the port is taken, or the address is not this machine's");
    }
    server_->new_task_queue = [port] { return new ThreadPerConnection(port); };
    url_ = (options.tls_certificate.empty() ? "http://" : "https://") + shown +
           ":" + std::to_string(port);
  }

  // Answers everything but an acceptable upload, before any body is read.
  Routing Dispatch(const Request& request, Response& response) {
    if (stopping_) {
      Say(response, 503, "stopping");
    } else if (request.method == "PUT") {
      if (AdmitUpload(request, response)) return Routing::Unhandled;
    } else if (request.method != "GET" && request.method != "HEAD") {
      response.set_header("Allow", "GET, HEAD, PUT");
      Say(response, 405, "the methods are GET, HEAD and PUT");
    } else if (request.path == "/health") {
      Say(response, 200, "ok");
    } else if (Permit(&Access::MayRead, request, response)) {
      if (request.path == "/metrics") {
        response.set_content(metrics_.Format(store_.Stats()),
                             "text/plain; version=0.0.4");
      } else if (const auto resource = Locate(request, response)) {
        Send(*resource, request, response);
      }
    }
    return Routing::Handled;
  }

  bool Permit(Verdict (Access::*may)(std::string_view) const,
              const Request& request, Response& response) const {
    const Verdict verdict =
        (access_.*may)(request.get_header_value("Authorization"));
    if (verdict == Verdict::kNeedsCredentials) {
      response.set_header("WWW-Authenticate", "Basic realm=\"ingot\"");
      Say(response, 401, "this needs valid credentials");
    } else if (verdict == Verdict::kForbidden) {
      Say(response, 403, "this needs write credentials");
    }
    return verdict == Verdict::kAllowed;
  }

  static std::optional<Resource> Locate(const Request& request,
                                        Response& response) {
    // The library matches paths with std::regex, which recurses on each byte.
    constexpr size_t kMaxPathBytes = 512;
    std::optional<Resource> resource;
    if (request.path.size() <= kMaxPathBytes) {
      resource = ParseResource(request.path);
    }
    if (!resource) {
      Say(response, 400, "the path must end in /ac/ or /cas/ and a SHA-256");
    }
    return resource;
  }

  uint64_t LimitFor(const Resource& resource) {
    return std::min({max_blob_bytes_, store_.MaxBytes(),
                     resource.is_action ? kMaxMetadataBytes : max_blob_bytes_});
  }

  static void SayTooLarge(Response& response, uint64_t limit) {
    Say(response, 413, "the limit is " + std::to_string(limit) + " bytes");
  }

  bool AdmitUpload(const Request& request, Response& response) {
    if (!Permit(&Access::MayWrite, request, response)) return false;
    const std::optional<Resource> resource = Locate(request, response);
    if (!resource) return false;
    const uint64_t limit = LimitFor(*resource);
    if (request.get_header_value_u64("Content-Length") > limit) {
      SayTooLarge(response, limit);
    } else if (request.is_multipart_form_data()) {
      Say(response, 415, "send the bytes themselves, not a form");
    } else {
      return true;
    }
    return false;
  }

  void Receive(const Request& request, Response& response,
               const httplib::ContentReader& body) {
    const std::optional<Resource> resource = Locate(request, response);
    if (!resource) return;
    const std::shared_ptr<void> held = transfers_.Begin();
    const uint64_t limit = LimitFor(*resource);
    uint64_t size = 0;
    try {
      CheckedUpload upload(store_, *resource);
      const bool whole = body([&](const char* data, size_t count) {
        size += count;
        if (size > limit || out_of_grace_) return false;
        upload.Append({data, count});
        return true;
      });
      metrics_.CountReceived(size);
      if (size > limit) {
        SayTooLarge(response, limit);
      } else if (!whole) {
        Say(response, 400, "the body ended early");
      } else {
        upload.Commit();
      }
    } catch (const Damaged& error) {
      Say(response, 400, error.what());
    } catch (const Overloaded& error) {
      Say(response, 503, error.what());
    } catch (const Error& error) {
      Say(response, 507, error.what());
    }
  }

  // A small entry's bytes, or a large one's first part. Null if it is damaged.
  HotBlobs::Bytes ReadStart(const Resource& resource,
                            const Store::Download& download) {
    const bool keeps =
        !resource.is_action && download.size() <= kMaxHotBlobBytes;
    HotBlobs::Bytes bytes = keeps ? hot_blobs_.Find(resource.hash) : nullptr;
    if (bytes) return bytes;
    std::optional<std::string> read =
        keeps ? download.Whole() : download.Part(0);
    if (!read) return nullptr;
    read->shrink_to_fit();
    bytes = std::make_shared<const std::string>(std::move(*read));
    if (keeps) hot_blobs_.Keep(resource.hash, bytes);
    return bytes;
  }

  // The start is read before the status is sent, so that a small entry that is
  // damaged is a plain miss. Later trouble breaks the connection.
  void Send(const Resource& resource, const Request& request,
            Response& response) {
    std::optional<Store::Download> download = FindResource(store_, resource);
    HotBlobs::Bytes start = download ? ReadStart(resource, *download) : nullptr;
    if (!start) {
      if (!IsEmptyBlob(resource)) response.status = 404;
      return;
    }
    if (request.method == "GET") metrics_.CountSent(download->size());
    if (download->size() <= kMaxCopiedBytes) {
      response.set_content(*start, kBinary);
      return;
    }
    const uint64_t size = download->size();
    response.set_content_provider(
        size, kBinary,
        [download = std::move(*download), start = std::move(start),
         held = transfers_.Begin()](size_t offset, size_t length,
                                    httplib::DataSink& sink) {
          if (offset < start->size()) {
            return sink.write(start->data() + offset,
                              std::min(length, start->size() - offset));
          }
          const size_t skip = offset % kPartBytes;
          try {
            const auto part = download.Part(offset / kPartBytes);
            return part && skip < part->size() &&
                   sink.write(part->data() + skip,
                              std::min(length, part->size() - skip));
          } catch (const Error&) {
            return false;
          }
        });
  }

  void Conclude(const Request& request, Response& response) {
    // The library takes a miss for an error, and tells the client to hang up.
    if (response.status == 404 && !request.has_header("Connection")) {
      response.headers.erase("Connection");
    }
    const std::optional<Resource> resource = ParseResource(request.path);
    const char* method = "other";
    for (const char* known : {"GET", "HEAD", "PUT"}) {
      if (request.method == known) method = known;
    }
    const char* area = "other";
    if (resource) area = resource->is_action ? "ac" : "cas";
    metrics_.CountRequest(method, area, response.status);
  }

  Store& store_;
  const Access access_;
  const uint64_t max_blob_bytes_;
  HotBlobs hot_blobs_{kHotBytes};
  Metrics metrics_;
  Activity transfers_;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> out_of_grace_ = false;
  std::string url_;
  const std::unique_ptr<httplib::Server> server_;
  std::jthread listener_;
};

HttpServer::HttpServer(Store& store, Access access, const HttpOptions& options)
    : impl_(std::make_unique<Impl>(store, std::move(access), options)) {}

HttpServer::~HttpServer() = default;

const std::string& HttpServer::url() const { return impl_->url(); }

ListenAddress ParseListenAddress(const std::string& text) {
  const size_t colon = text.rfind(':');
  const char* const end = text.data() + text.size();
  uint16_t port = 0;
  const auto [rest, error] =
      std::from_chars(text.data() + (colon + 1), end, port);
  if (colon == std::string::npos || colon == 0 || error != std::errc() ||
      rest != end) {
    throw Error("'" + text + "' is not HOST:PORT, such as 127.0.0.1:8080");
  }
  std::string host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  }
  return {.host = host, .port = port};
}

}  // namespace ingot::cache
