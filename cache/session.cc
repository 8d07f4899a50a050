#include "cache/session.h"

#include <utility>
#include <vector>

#include "cache/error.h"

namespace ingot::cache {
namespace {

const Key& OnlyKey(const Request& request) {
  if (request.keys.size() != 1) throw Error("the request needs one key");
  return request.keys[0];
}

}  // namespace

void Session::Answer(const Request& request) {
  Reply reply;
  try {
    reply = Dispatch(request);
  } catch (const std::exception& error) {
    reply = {.outcome = Outcome::kFailed, .message = error.what()};
  }
  client_.Send(Encode(reply));
  store_.Flush();
}

Reply Session::Dispatch(const Request& request) {
  if (request.operation != Operation::kPut &&
      request.operation != Operation::kClaim) {
    ReleaseClaims();
  }
  switch (request.operation) {
    case Operation::kLookUp:
      return LookUp(request);
    case Operation::kClaim:
      return Claim(OnlyKey(request), /*wait=*/false);
    case Operation::kClaimOrWait:
      return Claim(OnlyKey(request), /*wait=*/true);
    case Operation::kPut:
      return Put(request);
    case Operation::kShare:
      remotes_.For(request.remote)->Share(request.keys, Sharing::kIfAbsent);
      return {};
    case Operation::kUpload:
      remotes_.For(request.remote)->Share(request.keys, Sharing::kAlways);
      return {};
    case Operation::kAwaitUploads:
      return {.message = remotes_.For(request.remote)->AwaitUploads()};
    case Operation::kFlush:
      if (std::string failure = remotes_.Flush(Clock::time_point::max());
          !failure.empty()) {
        return {.outcome = Outcome::kFailed, .message = std::move(failure)};
      }
      return {};
    case Operation::kCollect:
      store_.SetMaxBytes(request.max_bytes != 0 ? request.max_bytes
                                                : store_.MaxBytes());
      store_.Compact();
      return {.figures = store_.Stats()};
    case Operation::kClear:
      store_.Clear();
      return {.figures = store_.Stats()};
    case Operation::kStats:
      return {.figures = store_.Stats()};
    case Operation::kVerify:
      return {.figures = store_.Verify()};
    default:
      throw Error("the daemon does not know this request");
  }
}

Reply Session::LookUp(const Request& request) {
  if (request.keys.empty()) throw Error("the request needs a key");
  std::vector<Key> absent;
  if (!request.remote.url.empty()) {
    for (const Key& key : request.keys) {
      if (!store_.Find(KernelName(key))) absent.push_back(key);
    }
  }
  RemoteResult fetched;
  if (!absent.empty()) fetched = remotes_.For(request.remote)->Fetch(absent);

  Reply reply;
  for (const Key& key : request.keys) {
    if (&key != request.keys.data()) client_.Send(Encode(reply));
    if (auto kernel = fetched.kernels.extract(key)) {
      CountHit(request.content, Counter::kRemoteHits);
      reply = {.outcome = Outcome::kRemoteHit,
               .value = std::move(kernel.mapped())};
      reply.message = Keep(key, reply.value);
    } else {
      reply = ReadLocal(key, request.content);
    }
  }
  if (!fetched.warning.empty()) reply.message = fetched.warning;
  return reply;
}

Reply Session::Claim(const Key& key, bool wait) {
  if (wait) {
    claims_.Acquire(key, this, kClaimPatience);
  } else if (!claims_.TryAcquire(key, this)) {
    return {.outcome = Outcome::kBusy};
  }
  claimed_.insert(key);
  // Only now is it certain that no one has stored the kernel since it missed.
  Reply reply = ReadLocal(key, Content::kKernel);
  if (reply.outcome != Outcome::kMiss) ReleaseClaim(key);
  return reply;
}

Reply Session::Put(const Request& request) {
  if (request.content == Content::kKernel) store_.Count(Counter::kCompiled);
  Reply reply{.message = Keep(OnlyKey(request), request.value)};
  ReleaseClaim(OnlyKey(request));
  return reply;
}

Reply Session::ReadLocal(const Key& key, Content content) {
  std::optional<std::string> value = store_.Get(KernelName(key));
  if (!value) return {.outcome = Outcome::kMiss};
  CountHit(content, Counter::kLocalHits);
  return {.outcome = Outcome::kLocalHit, .value = std::move(*value)};
}

void Session::CountHit(Content content, Counter of_kernels) {
  if (content == Content::kKernel) store_.Count(of_kernels);
  if (content == Content::kProgram) store_.Count(Counter::kProgramHits);
}

std::string Session::Keep(const Key& key, const std::string& value) {
  try {
    Store::Upload upload(store_, KernelName(key));
    upload.Append(value);
    upload.CommitUnlessPresent();
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

void Session::ReleaseClaim(const Key& key) {
  claims_.Release(key, this);
  claimed_.erase(key);
}

void Session::ReleaseClaims() {
  for (const Key& key : claimed_) claims_.Release(key, this);
  claimed_.clear();
}

}  // namespace ingot::cache
