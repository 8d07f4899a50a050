#include "cache/client.h"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <deque>
#include <exception>
#include <map>
#include <mutex>
#include <optional>
#include <set>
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
  Key key;
  Content content = Content::kKernel;
  const Job* job = nullptr;
  Outcome outcome = Outcome::kMiss;
  std::string value;
  bool has_value = false;
  bool was_busy = false;
  bool is_shared = false;
};

using Items = std::vector<Wanted*>;
using Slice = std::span<Wanted* const>;

void ForEachSlice(Slice items, const std::function<void(Slice)>& visit) {
  for (size_t at = 0; at < items.size(); at += kMaxBatchKeys) {
    visit(items.subspan(at, std::min(kMaxBatchKeys, items.size() - at)));
  }
}

Counts CountOutcomes(const Items& items) {
  const auto count = [&](Outcome outcome) {
    return static_cast<int>(
        std::ranges::count(items, outcome, &Wanted::outcome));
  };
  return {.total = static_cast<int>(items.size()),
          .compiled = count(Outcome::kMiss),
          .local_hits = count(Outcome::kLocalHit),
          .remote_hits = count(Outcome::kRemoteHit)};
}

}  // namespace

class Client::Entries {
 public:
  Entries(Settings settings, Progress progress)
      : given_(std::move(settings)),
        progress_(std::move(progress)),
        usable_(given_.directory != "none") {}

  Wanted& operator[](const Key& key) { return wanted_.at(key); }

  // Returns each distinct key's entry, in order.
  Items LookUp(Content content, const std::vector<Key>& keys) {
    Items distinct;
    Items unknown;
    std::set<Key> seen;
    for (const Key& key : keys) {
      if (!seen.insert(key).second) continue;
      const auto [entry, is_new] =
          wanted_.try_emplace(key, Wanted{key, content});
      distinct.push_back(&entry->second);
      if (is_new) unknown.push_back(&entry->second);
    }
    Link link;
    ForEachSlice(unknown, [&](Slice slice) {
      Talk(link, [&](Connection& daemon) {
        Request request = RequestFor(Operation::kLookUp, slice);
        request.content = content;
        Accept(daemon.Call(request), *slice[0]);
        for (Wanted* item : slice.subspan(1)) Accept(daemon.NextReply(), *item);
      });
    });
    return distinct;
  }

  void Add(Content content, const Key& key, std::string value) {
    Link link;
    Put(link, wanted_[key] = {.key = key,
                              .content = content,
                              .value = std::move(value),
                              .has_value = true});
  }

  void Make(const Items& items, int threads) {
    missing_.clear();
    for (Wanted* item : items) {
      if (!item->has_value) missing_.push_back(item);
    }
    done_ = 0;
    to_make_ = static_cast<int>(missing_.size());
    if (to_make_ == 0) return;
    if (progress_.made) progress_.made(0, to_make_);
    {
      std::vector<std::jthread> helpers;
      const int busy = std::clamp(threads, 1, to_make_);
      for (int i = 1; i < busy; ++i) {
        helpers.emplace_back([this, busy] { MakeMissing(busy); });
      }
      MakeMissing(busy);
    }
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

  void Share() {
    if (settings_.remote.url.empty() || settings_.remote.read_only) return;
    Items made;
    Items local;  // The server may have evicted these, whatever it once had.
    for (auto& [key, item] : wanted_) {
      if (!item.has_value || std::exchange(item.is_shared, true)) continue;
      if (item.outcome == Outcome::kMiss) made.push_back(&item);
      if (item.outcome == Outcome::kLocalHit) local.push_back(&item);
    }
    Link link;
    Send(link, Operation::kUpload, made);
    Send(link, Operation::kShare, local);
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
        if (!is_resolved_) {
          settings_ = Resolve(given_);
          is_resolved_ = true;
        }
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

  Request RequestFor(Operation operation, Slice slice) const {
    Request request{.operation = operation, .remote = settings_.remote};
    for (const Wanted* item : slice) request.keys.push_back(item->key);
    return request;
  }

  void Accept(Reply reply, Wanted& item) {
    Warn(reply.message);
    item.outcome = reply.outcome;
    item.value = std::move(reply.value);
    item.has_value = item.outcome == Outcome::kLocalHit ||
                     item.outcome == Outcome::kRemoteHit;
  }

  void Send(Link& link, Operation operation, const Items& items) {
    ForEachSlice(items, [&](Slice slice) {
      Talk(link, [&](Connection& daemon) {
        daemon.Call(RequestFor(operation, slice));
      });
    });
  }

  // Batches shrink towards the end, so that the threads finish together.
  Items TakeBatch(size_t threads) {
    constexpr size_t kLargestBatch = 12;
    const std::scoped_lock lock(mutex_);
    if (missing_.empty() || failure_) return {};
    const size_t size = std::min(missing_.size() / threads, kLargestBatch);
    Items items = {missing_.front()};
    missing_.pop_front();
    const std::string& batch = items[0]->job->batch;
    if (batch.empty() || items[0]->was_busy) return items;
    for (auto next = missing_.begin();
         next != missing_.end() && items.size() < size;) {
      if ((*next)->job->batch == batch && !(*next)->was_busy) {
        items.push_back(*next);
        next = missing_.erase(next);
      } else {
        ++next;
      }
    }
    return items;
  }

  void MakeMissing(size_t threads) {
    Link link;
    try {
      for (Items items; !(items = TakeBatch(threads)).empty();)
        ClaimAndMake(link, items);
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
    }
  }

  // A key that another process is making goes to the back of the queue, so
  // that processes with the same work divide it. It then comes alone. So no
  // thread waits while it holds a claim, and none can deadlock.
  void ClaimAndMake(Link& link, const Items& items) {
    Items claimed;
    std::vector<std::string> inputs;
    for (Wanted* item : items) {
      Claim(link, Operation::kClaim, *item);
      if (item->outcome == Outcome::kBusy && item->was_busy) {
        AnnounceWait();
        Claim(link, Operation::kClaimOrWait, *item);
      }
      if (item->outcome != Outcome::kMiss) {
        Settle(*item);
        continue;
      }
      claimed.push_back(item);
      inputs.push_back(item->job->input);
    }
    if (claimed.empty()) return;
    std::vector<std::string> values = claimed[0]->job->make(inputs);
    for (size_t i = 0; i < claimed.size(); ++i) {
      claimed[i]->value = std::move(values.at(i));
      claimed[i]->has_value = true;
      Put(link, *claimed[i]);
      Settle(*claimed[i]);
    }
  }

  void Settle(Wanted& item) {
    const std::scoped_lock lock(mutex_);
    if (item.outcome == Outcome::kBusy) {
      item.was_busy = true;
      missing_.push_back(&item);
    } else if (progress_.made) {
      progress_.made(++done_, to_make_);
    }
  }

  void Claim(Link& link, Operation claim, Wanted& item) {
    item.outcome = Outcome::kMiss;
    Talk(link, [&](Connection& daemon) {
      Accept(daemon.Call({.operation = claim, .keys = {item.key}}), item);
    });
  }

  void AnnounceWait() {
    const std::scoped_lock lock(mutex_);
    if (progress_.waiting) std::exchange(progress_.waiting, nullptr)();
  }

  void Put(Link& link, const Wanted& item) {
    if (item.value.size() > kMaxKernelBytes) {
      if (usable_)
        Warn("an entry is over the limit of 64 MiB, and is not cached");
      return;
    }
    Talk(link, [&](Connection& daemon) {
      const Request request{.operation = Operation::kPut,
                            .keys = {item.key},
                            .value = item.value,
                            .content = item.content};
      Warn(daemon.Call(request).message);
    });
  }

  const Settings given_;
  const std::string tool_ = GetEnvironment("INGOT_CACHE_TOOL");
  Progress progress_;
  std::atomic<bool> usable_;
  std::atomic<bool> warned_ = false;
  bool is_resolved_ = false;  // A look-up, on one thread, always comes first.
  ResolvedSettings settings_;
  std::map<Key, Wanted> wanted_;
  int to_make_ = 0;

  std::mutex mutex_;  // Guards these three, and `progress_`.
  std::deque<Wanted*> missing_;
  int done_ = 0;
  std::exception_ptr failure_;
};

Client::Client(Settings settings, Progress progress)
    : entries_(std::make_unique<Entries>(std::move(settings),
                                         std::move(progress))) {}

Client::~Client() = default;

std::optional<std::string> Client::Find(Content content, const Key& key) {
  const Wanted& item = *entries_->LookUp(content, {key})[0];
  return item.has_value ? std::optional(item.value) : std::nullopt;
}

void Client::Add(Content content, const Key& key, std::string value) {
  entries_->Add(content, key, std::move(value));
}

bool Client::HasKernels(const std::vector<Key>& keys) {
  return std::ranges::all_of(entries_->LookUp(Content::kKernel, keys),
                             &Wanted::has_value);
}

std::vector<std::string> Client::GetOrMake(const std::vector<Job>& jobs,
                                           int threads, Counts* counts) {
  std::vector<Key> keys;
  keys.reserve(jobs.size());
  for (const Job& job : jobs) keys.push_back(job.key);
  const Items items = entries_->LookUp(Content::kKernel, keys);
  for (const Job& job : jobs) (*entries_)[job.key].job = &job;
  entries_->Make(items, threads);
  Share();
  if (counts != nullptr) *counts = CountOutcomes(items);

  std::vector<std::string> values;
  values.reserve(keys.size());
  for (const Key& key : keys) values.push_back((*entries_)[key].value);
  return values;
}

void Client::Share() { entries_->Share(); }

}  // namespace ingot::cache
