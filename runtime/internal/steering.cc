#include "runtime/internal/steering.h"

#include <sched.h>

#include <ctime>
#include <utility>

namespace ingot::internal {
namespace {

// In a larger pool one shared core costs less than steering every worker.
constexpr size_t kMostSteered = 7;

int64_t CpuNanoseconds(pthread_t thread) {
  clockid_t clock{};
  timespec time{};
  if (pthread_getcpuclockid(thread, &clock) != 0 ||
      clock_gettime(clock, &time) != 0) {
    return -1;
  }
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

}  // namespace

void Steering::Add(pthread_t thread) { workers_[started_++].thread = thread; }

void Steering::FollowCaller(bool after_pause) {
  const int core = sched_getcpu();
  if (core == avoided_core_ && !after_pause) return;
  const bool has_moved = std::exchange(avoided_core_, core) != core;
  CpuSet cpus = AllowedCpus();
  const auto count = static_cast<size_t>(cpus.count());
  has_seen_several_ = has_seen_several_ || count > 1;
  caller_is_pinned_ = has_seen_several_ && count == 1;
  const bool avoids = started_ <= kMostSteered;
  if (avoids ? !has_moved && cpus == allowed_
             : caller_is_pinned_ || cpus == allowed_) {
    return;
  }
  allowed_ = cpus;
  exclusive_ = avoids && core >= 0 && count > started_;
  if (exclusive_) cpus.Remove(core);
  for (size_t i = 0; i < started_; ++i) {
    exclusive_ &= cpus.ApplyTo(workers_[i].thread);
  }
}

void Steering::RescueStalledWorker() {
  if (!exclusive_) return;
  for (size_t i = 0; i < started_; ++i) {
    Worker& worker = workers_[i];
    if (!worker.busy.load(std::memory_order_relaxed)) continue;
    const int64_t now = CpuNanoseconds(worker.thread);
    if (std::exchange(worker.cpu_nanoseconds, now) != now || now < 0) continue;
    CpuSet here;
    here.Add(avoided_core_);
    here.ApplyTo(worker.thread);
    avoided_core_ = -1;
    exclusive_ = false;
    return;
  }
}

}  // namespace ingot::internal
