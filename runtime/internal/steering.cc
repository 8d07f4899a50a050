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

void Steering::AvoidThisCore() {
  if (started_ > kMostSteered) return;
  const int core = sched_getcpu();
  if (core == avoided_core_) return;
  avoided_core_ = core;
  exclusive_ = false;
  cpu_set_t others;
  if (core < 0 || sched_getaffinity(0, sizeof(others), &others) != 0) return;
  CPU_CLR(core, &others);
  if (static_cast<size_t>(CPU_COUNT(&others)) < started_) return;
  exclusive_ = true;
  for (size_t i = 0; i < started_; ++i) {
    exclusive_ &= pthread_setaffinity_np(workers_[i].thread, sizeof(others),
                                         &others) == 0;
  }
}

void Steering::RescueStalledWorker() {
  if (!exclusive_) return;
  for (size_t i = 0; i < started_; ++i) {
    Worker& worker = workers_[i];
    if (!worker.busy.load(std::memory_order_relaxed)) continue;
    const int64_t now = CpuNanoseconds(worker.thread);
    if (std::exchange(worker.cpu_nanoseconds, now) != now || now < 0) continue;
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET(avoided_core_, &here);
    pthread_setaffinity_np(worker.thread, sizeof(here), &here);
    avoided_core_ = -1;
    exclusive_ = false;
    return;
  }
}

}  // namespace ingot::internal
