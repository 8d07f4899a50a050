// Decides where a pool's workers may run.
//
// Linux often wakes a thread on its waker's core, above all in a virtual
// machine, and leaves it there for milliseconds. So workers are kept off the
// caller's core. But if another process takes a worker's core in the middle of
// a task, the caller would idle for a time slice; then it lends its own.

#ifndef INGOT_RUNTIME_INTERNAL_STEERING_H_
#define INGOT_RUNTIME_INTERNAL_STEERING_H_

#include <pthread.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/internal/affinity.h"

namespace ingot::internal {

// All methods but SetBusy are for the pool's current caller.
class Steering {
 public:
  explicit Steering(int workers) : workers_(static_cast<size_t>(workers)) {}

  // Workers are numbered from 0, in this order.
  void Add(pthread_t thread);

  // A worker calls this around its tasks.
  void SetBusy(int64_t worker, bool busy) {
    workers_[worker].busy.store(busy, std::memory_order_relaxed);
  }

  // Gives workers the CPUs that the caller may use, but for its own core. Costs
  // a system call only after a pause, or on another core than before.
  void FollowCaller(bool after_pause);

  // Whether this caller, unlike an earlier one, has no core for workers.
  bool caller_is_pinned() const { return caller_is_pinned_; }

  // Moves here a busy worker that has not run since the previous call.
  void RescueStalledWorker();

  bool MayShareThisCore() const { return !exclusive_; }

 private:
  struct alignas(128) Worker {
    std::atomic<bool> busy{false};
    pthread_t thread{};
    int64_t cpu_nanoseconds = -1;
  };

  std::vector<Worker> workers_;
  size_t started_ = 0;
  CpuSet allowed_;
  int avoided_core_ = -1;
  bool exclusive_ = false;
  bool has_seen_several_ = false;
  bool caller_is_pinned_ = false;
};

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_INTERNAL_STEERING_H_
