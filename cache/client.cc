#include "cache/client.h"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <deque>
#include <exception>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <thread>
#include <utility>

#include "cache/connection.h"
#include "cache/error.h"
#include "cache/settings.h"

namespace ingot::cache {
namespace {

// One distinct key. Its outcome stays kMiss if it is made here.
struct Wanted {
  const Job* job = nullptr;
  Outcome outcome = Outcome::kMiss;
  std::string value;
  bool was_busy = false;
};

// One call of GetOrMake.
class Batch {
 public:
  Batch(const Settings& settings, std::span<Wanted> wanted) : wanted_(wanted) {
    if (settings.directory == "none") {
      usable_ = false;
      return;
    }
    try {
      settings_ = Resolve(settings);
    } catch (const std::exception& error) {
      GiveUp(error);
    }
  }

  void Run(int threads) {
    Link link;
    ForEachSlice([&](std::span<Wanted> slice) { LookUp(link, slice); });
    for (Wanted& item : wanted_) {
      if (item.outcome == Outcome::kMiss) missing_.push_back(&item);
    }
    {
      const auto count =
          std::min<std::ptrdiff_t>(threads, std::ssize(missing_));
      std::vector<std::jthread> helpers;
      for (int i = 1; i < count; ++i) {
        helpers.emplace_back([this] { MakeMissing(Link()); });
      }
      MakeMissing(std::exchange(link, std::nullopt));
    }
    if (failure_) std::rethrow_exception(failure_);
    if (settings_.remote.url.empty() || settings_.remote.read_only) return;
    ForEachSlice([&](std::span<Wanted> slice) {
      Send(link, Operation::kUpload, slice, Outcome::kMiss);
      // The server may have evicted these, whatever it once had.
      Send(link, Operation::kShare, slice, Outcome::kLocalHit);
    });
    Talk(link, [&](Connection& daemon) {
      Warn(daemon.Call(RequestFor(Operation::kAwaitUploads, {})).message);
    });
  }

 private:
  // Each thread has its own, opened on first use, since a claim belongs to a
  // connection: closing it passes the claim on.
  using Link = std::optional<Connection>;

  void Warn(const std::string& message) {
    if (message.empty() || warned_.exchange(true)) return;
    std::fprintf(stderr, "ingot: warning: kernel cache: %s\n", message.c_str());
  }

  void GiveUp(const std::exception& cause) {
    usable_ = false;
    Warn(std::string(cause.what()) + "; compiling without the cache");
  }

  // Runs `talk` unless the cache has failed. A daemon that dies is replaced:
  // Bazel kills one that a local action started, when that action ends.
  void Talk(Link& link, const std::function<void(Connection&)>& talk) {
    constexpr int kAttempts = 3;
    for (int attempt = 1; usable_; ++attempt) {
      try {
        if (!link) link = Connection::Open(settings_.directory, tool_);
        talk(*link);
        return;
      } catch (const Disconnected& error) {
        if (attempt == kAttempts) GiveUp(error);
      } catch (const std::exception& error) {
        GiveUp(error);
      }
      link.reset();
    }
    link.reset();
  }

  void ForEachSlice(const std::function<void(std::span<Wanted>)>& visit) {
    for (size_t at = 0; at < wanted_.size(); at += kMaxBatchKeys) {
      visit(wanted_.subspan(at, std::min(kMaxBatchKeys, wanted_.size() - at)));
    }
  }

  Request RequestFor(Operation operation, std::span<Wanted> slice) const {
    Request request{.operation = operation, .remote = settings_.remote};
    for (const Wanted& item : slice) request.keys.push_back(item.job->key);
    return request;
  }

  void Accept(Reply reply, Wanted& item) {
    Warn(reply.message);
    item.outcome = reply.outcome;
    item.value = std::move(reply.value);
  }

  void LookUp(Link& link, std::span<Wanted> slice) {
    Talk(link, [&](Connection& daemon) {
      Accept(daemon.Call(RequestFor(Operation::kLookUp, slice)), slice[0]);
      for (Wanted& item : slice.subspan(1)) Accept(daemon.NextReply(), item);
    });
  }

  // Sends those keys of `slice` that had `outcome`.
  void Send(Link& link, Operation operation, std::span<Wanted> slice,
            Outcome outcome) {
    Request request = RequestFor(operation, {});
    for (const Wanted& item : slice) {
      if (item.outcome == outcome) request.keys.push_back(item.job->key);
    }
    if (request.keys.empty()) return;
    Talk(link, [&](Connection& daemon) { daemon.Call(request); });
  }

  Wanted* TakeMissing() {
    const std::scoped_lock lock(mutex_);
    if (missing_.empty() || failure_) return nullptr;
    Wanted* item = missing_.front();
    missing_.pop_front();
    return item;
  }

  void MakeMissing(Link link) {
    try {
      while (Wanted* item = TakeMissing()) ClaimAndMake(link, *item);
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
    }
  }

  // A key that another process is making goes to the back of the queue, so
  // that processes with the same work divide it. No thread waits while it
  // holds a claim, so none can deadlock.
  void ClaimAndMake(Link& link, Wanted& item) {
    const Operation claim =
        item.was_busy ? Operation::kClaimOrWait : Operation::kClaim;
    item.outcome = Outcome::kMiss;
    Talk(link, [&](Connection& daemon) {
      Accept(daemon.Call({.operation = claim, .keys = {item.job->key}}), item);
    });
    if (item.outcome == Outcome::kBusy) {
      item.was_busy = true;
      const std::scoped_lock lock(mutex_);
      missing_.push_back(&item);
    } else if (item.outcome == Outcome::kMiss) {
      item.value = item.job->make();
      Put(link, item);
    }
  }

  void Put(Link& link, const Wanted& item) {
    if (item.value.size() > kMaxKernelBytes) {
      Warn("a kernel is over the limit of 64 MiB, and is not cached");
      return;
    }
    Talk(link, [&](Connection& daemon) {
      const Request request{.operation = Operation::kPut,
                            .keys = {item.job->key},
                            .value = item.value};
      Warn(daemon.Call(request).message);
    });
  }

  const std::span<Wanted> wanted_;
  const std::string tool_ = GetEnvironment("INGOT_CACHE_TOOL");
  ResolvedSettings settings_;
  std::atomic<bool> usable_ = true;
  std::atomic<bool> warned_ = false;

  std::mutex mutex_;  // Guards the two below.
  std::deque<Wanted*> missing_;
  std::exception_ptr failure_;
};

Counts CountOutcomes(const std::vector<Wanted>& wanted) {
  const auto count = [&](Outcome outcome) {
    return static_cast<int>(
        std::ranges::count(wanted, outcome, &Wanted::outcome));
  };
  return {.total = static_cast<int>(wanted.size()),
          .compiled = count(Outcome::kMiss),
          .local_hits = count(Outcome::kLocalHit),
          .remote_hits = count(Outcome::kRemoteHit)};
}

}  // namespace

std::vector<std::string> GetOrMake(const Settings& settings,
                                   const std::vector<Job>& jobs, int threads,
                                   Counts* counts) {
  std::vector<Wanted> wanted;
  std::map<Key, size_t> position;
  for (const Job& job : jobs) {
    if (position.emplace(job.key, wanted.size()).second) {
      wanted.emplace_back().job = &job;
    }
  }
  if (!wanted.empty()) Batch(settings, wanted).Run(threads);
  if (counts != nullptr) *counts = CountOutcomes(wanted);

  std::vector<std::string> values;
  values.reserve(jobs.size());
  for (const Job& job : jobs) values.push_back(wanted[position[job.key]].value);
  return values;
}

}  // namespace ingot::cache
