#include "cache/remote/remote.h"

#include <algorithm>
#include <utility>

#include "cache/error.h"
#include "cache/protocol.h"
#include "cache/remote/proxy.h"

namespace ingot::cache {
namespace {

using std::chrono::milliseconds;

// No build waits for an upload. By default this makes Bazel's 60 seconds.
constexpr int kUploadPatienceFactor = 12;

// Each group becomes usable before the next is begun, so that a slow server
// gains whole entries.
constexpr size_t kGroupKernels = 32;
constexpr size_t kGroupBytes = size_t{32} << 20;

// Each environment of a client with a helper makes another Remote.
constexpr size_t kMaxIdleRemotes = 32;

}  // namespace

Remote::Remote(RemoteSettings settings, Store& store, std::stop_token stop)
    : settings_(std::move(settings)),
      store_(store),
      stop_(std::move(stop)),
      uploads_([this](UploadQueue::Batch batch) {
        return Upload(std::move(batch));
      }) {}

// While the server stalls, one request at a time goes on without its client,
// to find out when the server is back.
RemoteResult Remote::Fetch(std::vector<Key> keys) {
  std::unique_lock lock(mutex_);
  if (!health_.ShouldWait(Direction::kRead, Clock::now())) {
    if (!std::exchange(probing_, true)) {
      probe_ = std::jthread([this, keys = std::move(keys)] {
        Download(keys);
        const std::scoped_lock done(mutex_);
        probing_ = false;
      });
    }
    return {};
  }
  lock.unlock();
  RemoteResult result = Download(keys);
  lock.lock();
  if (!result.warning.empty() && !health_.TakeWarning()) result.warning.clear();
  return result;
}

std::string Remote::AwaitUploads() {
  std::unique_lock lock(mutex_);
  if (health_.ShouldWait(Direction::kWrite, Clock::now())) {
    lock.unlock();
    uploads_.Await(Clock::now() + milliseconds(settings_.upload_wait_ms));
    lock.lock();
  }
  const std::string warning = std::exchange(upload_warning_, "");
  return !warning.empty() && health_.TakeWarning() ? warning : "";
}

std::string Remote::Flush(Clock::time_point deadline) {
  uploads_.Await(deadline);
  const std::scoped_lock lock(mutex_);
  return std::exchange(unflushed_failure_, "");
}

bool Remote::IsBusy() {
  if (!uploads_.Await(Clock::now())) return true;
  const std::scoped_lock lock(mutex_);
  return probing_;
}

RemoteResult Remote::Download(const std::vector<Key>& keys) {
  const Clock::time_point start = Clock::now();
  Exchange exchange(Exchange::Limit::kTotal, milliseconds(settings_.timeout_ms),
                    settings_.retries, stop_);
  RemoteResult result;
  Converse(exchange, [&](Transport& transport) {
    Fetched fetched = FetchKernels(transport, exchange, keys);
    result.kernels.merge(fetched.kernels);
    if (fetched.damaged > 0) exchange.Fail("it gave damaged entries");
  });
  const std::scoped_lock lock(mutex_);
  result.warning = Record(Direction::kRead, exchange.failure(), start);
  return result;
}

bool Remote::Upload(UploadQueue::Batch batch) {
  const Clock::time_point start = Clock::now();
  Exchange exchange(Exchange::Limit::kSilence,
                    kUploadPatienceFactor * milliseconds(settings_.timeout_ms),
                    settings_.retries, stop_);
  bool progressed = false;
  Converse(exchange, [&](Transport& transport) {
    UploadQueue::Batch left = batch;  // This may run twice.
    std::vector<Key> doubtful;
    for (const auto& [key, sharing] : left) {
      if (sharing == Sharing::kIfAbsent) doubtful.push_back(key);
    }
    for (const Key& key : FindKernels(transport, doubtful)) left.erase(key);
    while (!left.empty()) {
      progressed = UploadSome(transport, left);
      if (!progressed && !exchange.failure().empty()) break;
    }
  });
  const std::scoped_lock lock(mutex_);
  const std::string warning =
      Record(Direction::kWrite, exchange.failure(), start);
  if (warning.empty()) return true;
  upload_warning_ = warning;
  unflushed_failure_ =
      "an upload to a remote cache failed: " + exchange.failure();
  return progressed;
}

bool Remote::UploadSome(Transport& transport, UploadQueue::Batch& batch) {
  Kernels group;
  for (size_t bytes = 0;
       !batch.empty() && group.size() < kGroupKernels && bytes < kGroupBytes;) {
    const Key key = batch.extract(batch.begin()).key();
    if (std::optional<std::string> kernel = store_.Get(KernelName(key))) {
      bytes += kernel->size();
      group.emplace(key, std::move(*kernel));
    }
  }
  const size_t count = UploadKernels(transport, group);
  store_.Count(Counter::kRemoteUploads, count);
  return count > 0;
}

void Remote::Converse(Exchange& exchange,
                      const std::function<void(Transport&)>& talk) {
  try {
    talk(*Connect(exchange));
    if (!exchange.denied() || settings_.credential_helper.empty()) return;
    credentials_.Forget();
    exchange.ForgetFailure();
    talk(*Connect(exchange));
  } catch (const std::exception& error) {
    exchange.Fail(error.what());
  }
}

std::unique_ptr<Transport> Remote::Connect(Exchange& exchange) {
  Url url = ParseUrl(settings_.url);
  const bool is_http = url.scheme.starts_with("http");
  if (!settings_.instance_name.empty()) {
    if (is_http || !url.path.empty()) {
      throw Error(
          "instance_name is only for a gRPC or unix: URL that names no "
          "instance");
    }
    url.path = settings_.instance_name;
  }
  Endpoint endpoint{
      .url = url,
      .headers = credentials_.Get(
          settings_, url,
          std::min(exchange.deadline(),
                   Clock::now() + milliseconds(settings_.timeout_ms))),
      .proxy = "",
      .socket = url.socket.empty() ? SocketIn(settings_.proxy) : url.socket,
      .ca_file = settings_.ca_file,
      .client_certificate_file = settings_.client_certificate_file,
      .client_key_file = settings_.client_key_file};
  if (endpoint.socket.empty() && !BypassesProxy(url.host, settings_.no_proxy)) {
    endpoint.proxy = settings_.proxy;
  }
  return is_http ? MakeHttpTransport(std::move(endpoint), exchange)
                 : MakeGrpcTransport(std::move(endpoint), exchange);
}

std::string Remote::Record(Direction direction, const std::string& failure,
                           Clock::time_point start) {
  if (failure.empty()) {
    health_.RecordSuccess(direction);
    return "";
  }
  store_.Count(Counter::kRemoteErrors);
  const auto slow =
      std::min(milliseconds(settings_.timeout_ms / 2), milliseconds(1000));
  health_.RecordFailure(direction, Clock::now() - start > slow);
  return std::string("cannot ") +
         (direction == Direction::kRead ? "read from" : "write to") +
         " the remote cache (" + failure + "); going on without it";
}

std::shared_ptr<Remote> Remotes::For(const RemoteSettings& settings) {
  const std::scoped_lock lock(mutex_);
  const std::string identity = Encode(settings);
  if (const auto found = remotes_.find(identity); found != remotes_.end())
    return found->second;
  if (remotes_.size() >= kMaxIdleRemotes) {
    std::erase_if(remotes_, [](const auto& entry) {
      return entry.second.use_count() == 1 && !entry.second->IsBusy();
    });
  }
  return remotes_[identity] =
             std::make_shared<Remote>(settings, store_, stop_.get_token());
}

std::string Remotes::Flush(Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  const auto remotes = remotes_;
  lock.unlock();
  std::string failure;
  for (const auto& entry : remotes) {
    const std::string cause = entry.second->Flush(deadline);
    if (failure.empty()) failure = cause;
  }
  return failure;
}

bool Remotes::IsBusy() {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(
      remotes_, [](const auto& entry) { return entry.second->IsBusy(); });
}

void Remotes::Close() {
  const std::scoped_lock lock(mutex_);
  remotes_.clear();
}

}  // namespace ingot::cache
