// Threads that share out the tasks of one caller at a time.

#ifndef INGOT_RUNTIME_INTERNAL_THREAD_POOL_H_
#define INGOT_RUNTIME_INTERNAL_THREAD_POOL_H_

#include <pthread.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/format/kernel_abi.h"
#include "runtime/internal/cancellation.h"
#include "runtime/internal/steering.h"
#include "runtime/internal/wake_policy.h"

namespace ingot::internal {

// Two cache lines, since the prefetcher fetches them in pairs.
inline constexpr size_t kLinePair = 128;

// Whether `thread` should skip its next task. Only the caller, thread 0, polls.
inline bool MustStop(Cancellation* cancellation, int64_t thread) {
  if (cancellation == nullptr) return false;
  return thread == 0 ? cancellation->Poll() : cancellation->stopped();
}

// Whoever makes it has borrowed it.
class ThreadPool {
 public:
  static constexpr int64_t kMostTasks = INT32_MAX;

  struct Job {
    format::KernelTask task = nullptr;
    const void* closure = nullptr;
    int64_t first_task = 0;
    Cancellation* cancellation = nullptr;
  };

  explicit ThreadPool(int threads);
  ~ThreadPool();

  // A worker's number in its pool, and 0 on any other thread.
  static int64_t ThisThread();

  int64_t size() const { return size_; }
  bool IsAsleep() const { return asleep_.load(std::memory_order_relaxed) != 0; }
  bool TryBorrow() {
    return !borrowed_.load(std::memory_order_relaxed) &&
           !borrowed_.exchange(true, std::memory_order_acquire);
  }

  // These are for the borrower.
  void StartWorkers();
  void Run(const Job& job, int64_t count, WakePolicy& policy);
  void EndWorkers();
  void GiveBack() { borrowed_.store(false, std::memory_order_release); }

 private:
  struct Share;
  struct Worker {
    ThreadPool* pool;
    int64_t thread;
    pthread_t handle;
  };

  static void* Work(void* worker);
  void WakeWorkers();
  void AwaitWorkers(Cancellation* cancellation);
  bool AwaitTasks(const Share& share);
  int64_t Drain(int64_t owner, int64_t thread);

  const int64_t size_;
  std::vector<Share> shares_;
  std::vector<Worker> workers_;
  Steering steering_;
  std::atomic<uint32_t> asleep_{0};
  std::atomic<bool> ending_{false};
  // Tasks that workers have finished, and that callers have left to them.
  alignas(kLinePair) std::atomic<uint64_t> finished_{0};
  alignas(kLinePair) uint64_t awaited_ = 0;
  std::atomic<bool> borrowed_{true};
};

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_INTERNAL_THREAD_POOL_H_
