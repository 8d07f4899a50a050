#include "runtime/internal/workers.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <utility>

#include "runtime/internal/thread_pool.h"

namespace ingot::internal {
namespace {

using Clock = WakePolicy::Clock;

struct SharedPool {
  explicit SharedPool(int threads) : pool(threads) {}

  ThreadPool pool;
  SharedPool* next = nullptr;
};

// None of these has a destructor, since programs may outlive static objects.
std::atomic<SharedPool*> pools{nullptr};
std::atomic<bool> unloading{false};
pthread_mutex_t leases_mutex = PTHREAD_MUTEX_INITIALIZER;
int64_t leases = 0;

// A child process has none of the workers, so it starts a new list.
bool ForgetsPoolsOnFork() {
  static const int kError =
      pthread_atfork([] { pthread_mutex_lock(&leases_mutex); },
                     [] { pthread_mutex_unlock(&leases_mutex); },
                     [] {
                       pools.store(nullptr);
                       pthread_mutex_unlock(&leases_mutex);
                     });
  return kError == 0;
}

// Null if all the pools of that size are busy and no more would fit.
ThreadPool* Borrow(int threads, int cpus) {
  SharedPool* first = pools.load(std::memory_order_acquire);
  int64_t busy_threads = 0;
  for (SharedPool* each = first; each != nullptr; each = each->next) {
    if (each->pool.size() != threads) continue;
    if (each->pool.TryBorrow()) return &each->pool;
    busy_threads += threads;
  }
  if (busy_threads > 0 && busy_threads + threads > cpus) return nullptr;
  if (unloading || !ForgetsPoolsOnFork()) return nullptr;
  auto added = std::make_unique<SharedPool>(threads);
  added->next = first;
  if (!pools.compare_exchange_strong(first, added.get())) return nullptr;
  added->pool.StartWorkers();
  return &added.release()->pool;
}

// For programs that were never destroyed: this runs after static destructors,
// in dlclose and at exit. At exit other threads may still be calling, so it
// leaves busy pools alone, and keeps the others borrowed instead of freeing.
__attribute__((destructor(101))) void EndIdleWorkers() {
  unloading = true;
  if (pthread_mutex_trylock(&leases_mutex) != 0) return;
  for (SharedPool* each = pools.load(); each != nullptr; each = each->next) {
    if (each->pool.TryBorrow()) each->pool.EndWorkers();
  }
  pthread_mutex_unlock(&leases_mutex);
}

}  // namespace

WorkerLease::WorkerLease() {
  ForgetsPoolsOnFork();
  pthread_mutex_lock(&leases_mutex);
  ++leases;
  pthread_mutex_unlock(&leases_mutex);
}

WorkerLease::~WorkerLease() {
  pthread_mutex_lock(&leases_mutex);
  SharedPool* unused = --leases == 0 ? pools.exchange(nullptr) : nullptr;
  pthread_mutex_unlock(&leases_mutex);
  while (unused != nullptr) delete std::exchange(unused, unused->next);
}

void Workers::RunHere(format::KernelTask task, const void* closure,
                      int64_t count) const {
  const int64_t thread = running_ ? ThreadPool::ThisThread() : 0;
  for (int64_t i = 0; i < count && !MustStop(cancellation_, thread); ++i) {
    task(closure, i, thread);
  }
}

void Workers::Run(format::KernelTask task, const void* closure, int64_t count) {
  if (count <= 1 || threads_ <= 1 || running_) {
    return RunHere(task, closure, count);
  }
  if (pool_ == nullptr) {
    pool_ = Borrow(threads_, cpus_);
    if (pool_ == nullptr) return RunHere(task, closure, count);
    if (pool_->IsAsleep()) policy_.Begin({task, bytes_}, Clock::now());
  }
  running_ = true;
  if (policy_.alone()) {
    const Clock::time_point start = Clock::now();
    RunHere(task, closure, count);
    policy_.AddWork(Clock::now() - start);
  } else {
    for (int64_t first = 0; first < count;) {
      const int64_t tasks = std::min(count - first, ThreadPool::kMostTasks);
      pool_->Run({task, closure, first, cancellation_}, tasks, policy_);
      first += tasks;
    }
  }
  running_ = false;
}

void Workers::Release() {
  bytes_ = 0;
  if (pool_ == nullptr) return;
  if (policy_.measuring()) policy_.End(Clock::now());
  pool_->GiveBack();
  pool_ = nullptr;
}

}  // namespace ingot::internal
