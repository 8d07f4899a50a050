#include "cache/remote/remote.h"

#include <algorithm>

#include "cache/protocol.h"
#include "cache/wire.h"

namespace ingot::cache {

using std::chrono::milliseconds;

RemoteResult Remote::Fetch(std::vector<Key> keys) {
  return Run(Direction::kRead, [keys = std::move(keys)](Transport& transport) {
    return FetchKernels(transport, keys);
  });
}

RemoteResult Remote::Upload(Kernels kernels) {
  return Run(Direction::kWrite,
             [kernels = std::move(kernels)](Transport& transport) {
               UploadKernels(transport, kernels);
               return Fetched{};
             });
}

// While the server stalls, one request at a time goes on without its client,
// to find out when the server is back.
RemoteResult Remote::Run(Direction direction, Exchange exchange) {
  std::unique_lock lock(mutex_);
  if (!health_.ShouldWait(direction, Clock::now())) {
    if (!std::exchange(probing_, true)) {
      probe_ = std::jthread([this, direction, exchange = std::move(exchange)] {
        Attempt(direction, exchange);
        const std::scoped_lock done(mutex_);
        probing_ = false;
      });
    }
    return {.failed = true};
  }
  lock.unlock();
  RemoteResult result = Attempt(direction, exchange);
  lock.lock();
  if (result.failed && !health_.TakeWarning()) result.warning.clear();
  return result;
}

RemoteResult Remote::Attempt(Direction direction, const Exchange& exchange) {
  const milliseconds timeout(settings_.timeout_ms);
  const Clock::time_point start = Clock::now();
  RemoteResult result;
  bool slow = false;
  try {
    Fetched fetched = exchange(*Connect(start + timeout));
    result.kernels = std::move(fetched.kernels);
    if (fetched.damaged > 0) {
      result.warning = "the remote cache gave damaged entries; ignoring them";
    }
  } catch (const std::exception& error) {
    credentials_.Forget();
    slow = Clock::now() - start > std::min(timeout / 2, milliseconds(1000));
    result.warning =
        std::string("cannot ") +
        (direction == Direction::kRead ? "read from" : "write to") +
        " the remote cache (" + error.what() + "); going on without it";
  }
  result.failed = !result.warning.empty();
  const std::scoped_lock lock(mutex_);
  if (result.failed) {
    health_.RecordFailure(direction, slow);
  } else {
    health_.RecordSuccess(direction);
  }
  return result;
}

std::unique_ptr<Transport> Remote::Connect(Clock::time_point deadline) {
  const Url url = ParseUrl(settings_.url);
  Endpoint endpoint{.url = url,
                    .headers = credentials_.Get(settings_, url, deadline),
                    .ca_file = settings_.ca_file,
                    .deadline = deadline};
  return url.scheme.starts_with("grpc")
             ? MakeGrpcTransport(std::move(endpoint))
             : MakeHttpTransport(std::move(endpoint));
}

uint64_t RemoteId(const RemoteSettings& settings) {
  return FromBigEndian(KeyBuilder().Add("url", settings.url).Finish().View());
}

Remote& Remotes::For(const RemoteSettings& settings) {
  const std::scoped_lock lock(mutex_);
  return remotes_.try_emplace(Encode(settings), settings).first->second;
}

}  // namespace ingot::cache
