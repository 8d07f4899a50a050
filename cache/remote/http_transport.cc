// Bazel's HTTP cache protocol: GET and PUT of /ac/<hash> and /cas/<hash>.
#include <curl/curl.h>
#include <unistd.h>

#include <algorithm>
#include <list>
#include <optional>
#include <utility>

#include "cache/error.h"
#include "cache/remote/transport.h"

namespace ingot::cache {
namespace {

constexpr long kMaxConnections = 32;  // NOLINT(google-runtime-int): curl's type

// The libraries' own default is in their install folder, and lacks the
// authorities that an organisation has added to the machine.
std::string FindSystemCertificates() {
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt",
                           "/etc/pki/tls/certs/ca-bundle.crt"}) {
    if (access(path, R_OK) == 0) return path;
  }
  return "";
}

// A connection that broke. As in Bazel, one that is refused is not tried again.
bool IsPassing(CURLcode result) {
  return result == CURLE_SEND_ERROR || result == CURLE_RECV_ERROR ||
         result == CURLE_GOT_NOTHING || result == CURLE_PARTIAL_FILE ||
         result == CURLE_OPERATION_TIMEDOUT || result == CURLE_HTTP2 ||
         result == CURLE_HTTP2_STREAM;
}

// Bazel's four, and the status with which a hosted cache limits its rate.
bool IsPassingStatus(int64_t status) {
  return status == 429 || status == 500 || (status >= 502 && status <= 504);
}

enum class Method : uint8_t { kGet, kHead, kPut };

// One request, with its repetitions.
class Transfer {
 public:
  Transfer(CURLM* multi, Exchange& exchange, Method method, Digest digest)
      : multi_(multi),
        exchange_(exchange),
        method_(method),
        digest_(std::move(digest)) {
    Set(CURLOPT_WRITEFUNCTION, &Transfer::Receive);
    Set(CURLOPT_WRITEDATA, this);
    Set(CURLOPT_XFERINFOFUNCTION, &Transfer::Watch);
    Set(CURLOPT_XFERINFODATA, this);
    Set(CURLOPT_NOPROGRESS, 0L);
    Set(CURLOPT_PRIVATE, this);
    if (method == Method::kHead) Set(CURLOPT_NOBODY, 1L);
    if (method == Method::kPut) Set(CURLOPT_CUSTOMREQUEST, "PUT");
  }
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() {
    curl_multi_remove_handle(multi_, handle_);
    curl_easy_cleanup(handle_);
  }

  template <typename Value>
  void Set(CURLoption option, Value value) {
    curl_easy_setopt(handle_, option, value);
  }

  void StartIfDue(Clock::time_point now) {
    if (!due_ || now < *due_) return;
    due_.reset();
    body_.clear();
    overflowed_ = false;
    curl_multi_add_handle(multi_, handle_);
  }

  // Returns false if the request is to be repeated.
  bool Finish(CURLcode result) {
    long status = 0;  // NOLINT(google-runtime-int): curl's type
    curl_easy_getinfo(handle_, CURLINFO_RESPONSE_CODE, &status);
    curl_multi_remove_handle(multi_, handle_);
    const bool answered = result == CURLE_OK || overflowed_;
    const std::string cause = answered ? "HTTP status " + std::to_string(status)
                                       : curl_easy_strerror(result);
    if (answered ? IsPassingStatus(status) : IsPassing(result)) {
      due_ = exchange_.RetryTime(++failures_, cause);
      return !due_;
    }
    if (answered && (status / 100 == 2 || MeansAbsent(status))) {
      succeeded_ = !MeansAbsent(status);
      exchange_.NoteProgress();
    } else if (status == 401 || status == 403) {
      exchange_.FailAsDenied(cause);
    } else {
      exchange_.Fail(cause);
    }
    return true;
  }

  void MoveBodyInto(ByDigest& bodies) {
    if (succeeded_) bodies.emplace(digest_, std::move(body_));
  }

 private:
  // Bazel sends no HEAD, so a cache need not know it.
  bool MeansAbsent(int64_t status) const {
    return (method_ != Method::kPut && (status == 404 || status == 204)) ||
           (method_ == Method::kHead && (status == 405 || status == 501));
  }

  static int Watch(Transfer* self, curl_off_t /*to_receive*/,
                   curl_off_t /*received*/, curl_off_t /*to_send*/,
                   curl_off_t sent) {
    if (std::exchange(self->sent_, sent) < sent) self->exchange_.NoteProgress();
    return 0;
  }

  // An answer that is too long is cut off, and so fails its check later.
  static size_t Receive(const char* data, size_t /*one*/, size_t size,
                        Transfer* self) {
    if (self->body_.size() + size >
        std::max(self->digest_.size, kMaxActionResultBytes)) {
      self->overflowed_ = true;
      self->body_ = "too long";
      return 0;
    }
    self->body_.append(data, size);
    return size;
  }

  CURLM* const multi_;
  CURL* const handle_ = curl_easy_init();
  Exchange& exchange_;
  const Method method_;
  const Digest digest_;
  std::optional<Clock::time_point> due_ = Clock::time_point::min();
  uint64_t failures_ = 0;
  curl_off_t sent_ = 0;
  std::string body_;
  bool overflowed_ = false;
  bool succeeded_ = false;
};

Digests DigestsOf(const ByDigest& bodies) {
  Digests digests;
  for (const auto& body : bodies) digests.insert(body.first);
  return digests;
}

class HttpTransport : public Transport {
 public:
  HttpTransport(Endpoint endpoint, Exchange& exchange)
      : endpoint_(std::move(endpoint)), exchange_(exchange) {
    curl_multi_setopt(multi_.get(), CURLMOPT_MAX_HOST_CONNECTIONS,
                      kMaxConnections);
    AddHeader("Expect:");  // Saves a round trip.
    AddHeader("Content-Type: application/octet-stream");
    for (const auto& [name, value] : endpoint_.headers) {
      AddHeader(std::string(name).append(": ").append(value));
    }
    if (endpoint_.ca_file.empty()) endpoint_.ca_file = FindSystemCertificates();
  }

  ByDigest GetActionResults(const Digests& actions) override {
    return Read(Method::kGet, "/ac/", actions);
  }
  ByDigest GetBlobs(const Digests& digests) override {
    return Read(Method::kGet, "/cas/", digests);
  }
  Digests FindBlobs(const Digests& digests) override {
    return DigestsOf(Read(Method::kHead, "/cas/", digests));
  }
  Digests PutBlobs(const ByDigest& blobs) override {
    return Put("/cas/", blobs);
  }
  Digests PutActionResults(const ByDigest& results) override {
    return Put("/ac/", results);
  }

 private:
  void AddHeader(const std::string& line) {
    headers_.reset(curl_slist_append(headers_.release(), line.c_str()));
  }

  ByDigest Read(Method method, std::string_view area, const Digests& digests) {
    std::list<Transfer> transfers;
    for (const Digest& digest : digests) Add(transfers, method, area, digest);
    return Complete(transfers);
  }

  Digests Put(std::string_view area, const ByDigest& bodies) {
    std::list<Transfer> transfers;
    for (const auto& [digest, body] : bodies) {
      Transfer& transfer = Add(transfers, Method::kPut, area, digest);
      transfer.Set(CURLOPT_POSTFIELDSIZE_LARGE,
                   static_cast<curl_off_t>(body.size()));
      transfer.Set(CURLOPT_POSTFIELDS, body.data());
    }
    return DigestsOf(Complete(transfers));
  }

  // Redirects are not followed: they would take the credentials along.
  Transfer& Add(std::list<Transfer>& transfers, Method method,
                std::string_view area, const Digest& digest) {
    Transfer& transfer =
        transfers.emplace_back(multi_.get(), exchange_, method, digest);
    const std::string url = endpoint_.url.Base().append(area) + digest.hash;
    transfer.Set(CURLOPT_URL, url.c_str());
    transfer.Set(CURLOPT_HTTPHEADER, headers_.get());
    transfer.Set(CURLOPT_NOSIGNAL, 1L);
    transfer.Set(CURLOPT_QUICK_EXIT, 1L);  // Abandons a stalled name look-up.
    transfer.Set(CURLOPT_PROXY, endpoint_.proxy.c_str());
    const auto set_path = [&](CURLoption option, const std::string& path) {
      if (!path.empty()) transfer.Set(option, path.c_str());
    };
    set_path(CURLOPT_UNIX_SOCKET_PATH, endpoint_.socket);
    set_path(CURLOPT_CAINFO, endpoint_.ca_file);
    set_path(CURLOPT_SSLCERT, endpoint_.client_certificate_file);
    set_path(CURLOPT_SSLKEY, endpoint_.client_key_file);
    return transfer;
  }

  // Returns the bodies of those that succeeded in time.
  ByDigest Complete(std::list<Transfer>& transfers) {
    for (size_t left = transfers.size();
         left > 0 && !exchange_.HasTimedOut();) {
      const Clock::time_point now = Clock::now();
      for (Transfer& transfer : transfers) transfer.StartIfDue(now);
      curl_multi_poll(multi_.get(), nullptr, 0, kPollInterval.count(), nullptr);
      int count = 0;
      const CURLMcode code = curl_multi_perform(multi_.get(), &count);
      if (code != CURLM_OK) throw Error(curl_multi_strerror(code));
      while (const CURLMsg* done = curl_multi_info_read(multi_.get(), &count)) {
        Transfer* transfer = nullptr;
        curl_easy_getinfo(done->easy_handle, CURLINFO_PRIVATE, &transfer);
        if (transfer->Finish(done->data.result)) --left;
      }
    }
    ByDigest bodies;
    for (Transfer& transfer : transfers) transfer.MoveBodyInto(bodies);
    return bodies;
  }

  Endpoint endpoint_;
  Exchange& exchange_;
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{
      nullptr, curl_slist_free_all};
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_{
      curl_multi_init(), curl_multi_cleanup};
};

}  // namespace

std::unique_ptr<Transport> MakeHttpTransport(Endpoint endpoint,
                                             Exchange& exchange) {
  static const CURLcode initialized = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (initialized != CURLE_OK) throw Error(curl_easy_strerror(initialized));
  return std::make_unique<HttpTransport>(std::move(endpoint), exchange);
}

}  // namespace ingot::cache
