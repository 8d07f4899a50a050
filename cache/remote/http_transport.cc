// Bazel's HTTP cache protocol: GET and PUT of /ac/<hash> and /cas/<hash>.
#include <curl/curl.h>
#include <unistd.h>

#include <algorithm>
#include <list>
#include <utility>

#include "cache/error.h"
#include "cache/remote/transport.h"

namespace ingot::cache {
namespace {

constexpr long kMaxConnections = 16;  // NOLINT(google-runtime-int): curl's type

// The libraries' own default is in their install folder, and lacks the
// authorities that an organisation has added to the machine.
std::string FindSystemCertificates() {
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt",
                           "/etc/pki/tls/certs/ca-bundle.crt"}) {
    if (access(path, R_OK) == 0) return path;
  }
  return "";
}

// One request, under way for as long as this lives.
class Transfer {
 public:
  Transfer(CURLM* multi, Digest digest, size_t max_body)
      : multi_(multi), digest_(std::move(digest)), max_body_(max_body) {
    Set(CURLOPT_WRITEFUNCTION, &Transfer::Receive);
    Set(CURLOPT_WRITEDATA, this);
    Set(CURLOPT_PRIVATE, this);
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

  void Start() { curl_multi_add_handle(multi_, handle_); }

  // Throws unless the server said yes, or, to a read, that it has no such
  // entry.
  void Finish(CURLcode result, bool is_read) {
    long status = 0;  // NOLINT(google-runtime-int): curl's type
    curl_easy_getinfo(handle_, CURLINFO_RESPONSE_CODE, &status);
    if (result != CURLE_OK && !overflowed_) {
      throw Error(curl_easy_strerror(result));
    }
    const bool absent = is_read && (status == 404 || status == 204);
    if (!absent && status / 100 != 2) {
      throw Error(
          "HTTP status " + std::to_string(status) +
          (status == 401 || status == 403 ? ", check the credentials" : ""));
    }
    found_ = !absent;
  }

  void MoveBodyInto(ByDigest& bodies) {
    if (found_) bodies.emplace(digest_, std::move(body_));
  }

 private:
  // An answer that is too long is cut off, and so fails its check later.
  static size_t Receive(const char* data, size_t /*one*/, size_t size,
                        Transfer* self) {
    if (self->body_.size() + size > self->max_body_) {
      self->overflowed_ = true;
      self->body_ = "too long";
      return 0;
    }
    self->body_.append(data, size);
    return size;
  }

  CURLM* const multi_;
  CURL* const handle_ = curl_easy_init();
  const Digest digest_;
  const size_t max_body_;
  std::string body_;
  bool overflowed_ = false;
  bool found_ = false;
};

class HttpTransport : public Transport {
 public:
  explicit HttpTransport(Endpoint endpoint) : endpoint_(std::move(endpoint)) {
    curl_multi_setopt(multi_.get(), CURLMOPT_MAX_HOST_CONNECTIONS,
                      kMaxConnections);
    AddHeader("Expect:");  // Saves a round trip.
    AddHeader("Content-Type: application/octet-stream");
    for (const auto& [name, value] : endpoint_.headers) {
      AddHeader(std::string(name).append(": ").append(value));
    }
    if (endpoint_.ca_file.empty()) endpoint_.ca_file = FindSystemCertificates();
  }

  ByDigest GetActionResults(const std::vector<Digest>& actions) override {
    return Get("/ac/", actions);
  }
  ByDigest GetBlobs(const std::vector<Digest>& digests) override {
    return Get("/cas/", digests);
  }
  void PutBlobs(const ByDigest& blobs) override { Put("/cas/", blobs); }
  void PutActionResults(const ByDigest& results) override {
    Put("/ac/", results);
  }

 private:
  void AddHeader(const std::string& line) {
    headers_.reset(curl_slist_append(headers_.release(), line.c_str()));
  }

  ByDigest Get(std::string_view area, const std::vector<Digest>& digests) {
    std::list<Transfer> transfers;
    for (const Digest& digest : digests) {
      Prepare(transfers, area, digest).Start();
    }
    Complete(/*is_read=*/true);
    ByDigest bodies;
    for (Transfer& transfer : transfers) transfer.MoveBodyInto(bodies);
    return bodies;
  }

  void Put(std::string_view area, const ByDigest& bodies) {
    std::list<Transfer> transfers;
    for (const auto& [digest, body] : bodies) {
      Transfer& transfer = Prepare(transfers, area, digest);
      transfer.Set(CURLOPT_CUSTOMREQUEST, "PUT");
      transfer.Set(CURLOPT_POSTFIELDSIZE_LARGE,
                   static_cast<curl_off_t>(body.size()));
      transfer.Set(CURLOPT_POSTFIELDS, body.data());
      transfer.Start();
    }
    Complete(/*is_read=*/false);
  }

  // Redirects are not followed: they would take the credentials along.
  Transfer& Prepare(std::list<Transfer>& transfers, std::string_view area,
                    const Digest& digest) {
    Transfer& transfer = transfers.emplace_back(
        multi_.get(), digest, std::max(digest.size, kMaxActionResultBytes));
    const std::string url = endpoint_.url.Base().append(area) + digest.hash;
    transfer.Set(CURLOPT_URL, url.c_str());
    transfer.Set(CURLOPT_HTTPHEADER, headers_.get());
    transfer.Set(CURLOPT_NOSIGNAL, 1L);
    transfer.Set(CURLOPT_QUICK_EXIT, 1L);  // Abandons a stalled name look-up.
    if (!endpoint_.ca_file.empty()) {
      transfer.Set(CURLOPT_CAINFO, endpoint_.ca_file.c_str());
    }
    return transfer;
  }

  void Complete(bool is_read) {
    for (;;) {
      int running = 0;
      const CURLMcode code = curl_multi_perform(multi_.get(), &running);
      if (code != CURLM_OK) throw Error(curl_multi_strerror(code));
      int queued = 0;
      while (const CURLMsg* done =
                 curl_multi_info_read(multi_.get(), &queued)) {
        Transfer* transfer = nullptr;
        curl_easy_getinfo(done->easy_handle, CURLINFO_PRIVATE, &transfer);
        transfer->Finish(done->data.result, is_read);
      }
      if (running == 0) return;
      if (Clock::now() >= endpoint_.deadline) throw Error("timed out");
      curl_multi_poll(multi_.get(), nullptr, 0, /*timeout_ms=*/20, nullptr);
    }
  }

  Endpoint endpoint_;
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{
      nullptr, curl_slist_free_all};
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_{
      curl_multi_init(), curl_multi_cleanup};
};

}  // namespace

std::unique_ptr<Transport> MakeHttpTransport(Endpoint endpoint) {
  static const CURLcode initialized = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (initialized != CURLE_OK) throw Error(curl_easy_strerror(initialized));
  return std::make_unique<HttpTransport>(std::move(endpoint));
}

}  // namespace ingot::cache
