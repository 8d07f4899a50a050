#include "runtime/internal/thread_pool.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <xmmintrin.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <csignal>
#include <memory>
#include <vector>

#include "runtime/internal/steering.h"

namespace ingot::internal {
namespace {

using Clock = WakePolicy::Clock;

constexpr int kSpinsPerYield = 512;
constexpr int kRoundsPerRescue = 4;
constexpr size_t kStackBytes = size_t{8} << 20;
constexpr int64_t kMaxTasksPerJob = INT32_MAX;
// Two cache lines, since the prefetcher fetches them in pairs.
constexpr size_t kLinePair = 128;
// MXCSR without its sticky exception flags.
constexpr uint32_t kFloatModeMask = 0xffc0;

thread_local int64_t this_thread = 0;

// The tasks that one thread takes first. A job is dealt to each share whole,
// so that starting it costs a worker one cache miss.
struct alignas(kLinePair) Share {
  static uint64_t Range(uint64_t begin, uint64_t end) {
    return begin | (end << 32);
  }
  static uint32_t Begin(uint64_t range) { return static_cast<uint32_t>(range); }
  static uint32_t End(uint64_t range) { return range >> 32; }

  bool HasTasks() const {
    const uint64_t now = range.load(std::memory_order_relaxed);
    return Begin(now) != End(now);
  }

  // The owner takes from the front, and thieves from the back. -1 if empty.
  int64_t Claim(bool from_front) {
    uint64_t now = range.load(std::memory_order_relaxed);
    while (Begin(now) != End(now)) {
      const uint64_t rest = from_front ? Range(Begin(now) + 1, End(now))
                                       : Range(Begin(now), End(now) - 1);
      if (range.compare_exchange_weak(now, rest, std::memory_order_acquire,
                                      std::memory_order_relaxed)) {
        return from_front ? Begin(now) : End(now) - 1;
      }
    }
    return -1;
  }

  std::atomic<uint64_t> range{0};
  // Read only while holding a claimed task, which keeps the job from ending.
  // So a thread that stalls from one job into the next does no harm.
  format::KernelTask task = nullptr;
  const void* closure = nullptr;
  int64_t first_task = 0;
  uint32_t float_mode = 0;
};

void Futex(std::atomic<uint32_t>* word, int operation, uint32_t value) {
  syscall(SYS_futex, word, operation, value, nullptr, nullptr, 0);
}

}  // namespace

// Never destroyed: its workers sleep until the process ends.
class ThreadPool {
 public:
  explicit ThreadPool(int threads)
      : shares_(static_cast<size_t>(threads)), steering_(threads - 1) {}

  // Null if all the pools of that size are busy and no more would fit.
  static ThreadPool* Borrow(int threads, int cpus) {
    static const int kForgetsPoolsOnFork =
        pthread_atfork(nullptr, nullptr, [] { pools.store(nullptr); });
    if (kForgetsPoolsOnFork != 0) return nullptr;
    ThreadPool* first = pools.load(std::memory_order_acquire);
    int64_t busy_threads = 0;
    for (ThreadPool* pool = first; pool != nullptr; pool = pool->next_) {
      if (pool->size() != threads) continue;
      if (pool->TryBorrow()) return pool;
      busy_threads += threads;
    }
    if (busy_threads > 0 && busy_threads + threads > cpus) return nullptr;
    auto pool = std::make_unique<ThreadPool>(threads);
    pool->next_ = first;
    if (!pools.compare_exchange_strong(first, pool.get())) return nullptr;
    pool->StartWorkers();
    return pool.release();
  }

  void GiveBack() { borrowed_.store(false, std::memory_order_release); }

  bool IsAsleep() const { return asleep_.load(std::memory_order_relaxed) != 0; }

  void Run(format::KernelTask task, const void* closure, int64_t first_task,
           int64_t count, WakePolicy& policy) {
    steering_.AvoidThisCore();
    const int64_t dealt = std::min(size(), count);
    const uint32_t float_mode = _mm_getcsr() & kFloatModeMask;
    // The caller's share goes last, or a late thief would start on it.
    auto end = static_cast<uint64_t>(count);
    for (int64_t thread = dealt; thread-- > 0;) {
      const auto begin =
          static_cast<uint64_t>((count * thread + dealt - 1) / dealt);
      Share& share = shares_[thread];
      share.task = task;
      share.closure = closure;
      share.first_task = first_task;
      share.float_mode = float_mode;
      share.range.store(Share::Range(begin, end), std::memory_order_release);
      end = begin;
    }
    if (IsAsleep()) {
      asleep_.store(0);
      Futex(&asleep_, FUTEX_WAKE_PRIVATE, INT_MAX);
    }
    const Clock::time_point start =
        policy.measuring() ? Clock::now() : Clock::time_point();
    int64_t left = count - Drain(0, 0);
    for (int64_t victim = 1; victim < dealt; ++victim) left -= Drain(victim, 0);
    if (policy.measuring()) {
      policy.AddWork((Clock::now() - start) /
                     std::max<int64_t>(count - left, 1) * count);
    }
    awaited_ += static_cast<uint64_t>(left);
    AwaitWorkers();
  }

 private:
  struct Start {
    ThreadPool* pool;
    int64_t thread;
  };

  void AwaitWorkers() {
    for (int spins = 1, rounds = 0;
         finished_.load(std::memory_order_acquire) != awaited_; ++spins) {
      _mm_pause();
      if (spins < kSpinsPerYield) continue;
      spins = 0;
      if (++rounds == kRoundsPerRescue) {
        rounds = 0;
        steering_.RescueStalledWorker();
      }
      // Yielding to another process instead would cost a whole time slice.
      if (steering_.MayShareThisCore()) sched_yield();
    }
  }

  int64_t size() const { return static_cast<int64_t>(shares_.size()); }

  bool TryBorrow() {
    return !borrowed_.load(std::memory_order_relaxed) &&
           !borrowed_.exchange(true, std::memory_order_acquire);
  }

  // If the system refuses a thread, the others steal its share.
  void StartWorkers() {
    starts_.resize(shares_.size());
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0) return;
    pthread_attr_setstacksize(&attributes, kStackBytes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    // Workers inherit this mask, and so take none of the application's signals.
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (const int own : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGPROF}) {
      sigdelset(&blocked, own);
    }
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    for (int64_t thread = 1; thread < size(); ++thread) {
      pthread_t handle{};
      starts_[thread] = {this, thread};
      if (pthread_create(&handle, &attributes, &Work, &starts_[thread]) != 0)
        break;
      steering_.Add(handle);
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    pthread_attr_destroy(&attributes);
  }

  static void* Work(void* start) {
    ThreadPool& pool = *static_cast<Start*>(start)->pool;
    pthread_setname_np(pthread_self(), "ingot-worker");
    const int64_t thread = this_thread = static_cast<Start*>(start)->thread;
    for (;;) {
      pool.AwaitTasks(pool.shares_[thread]);
      pool.steering_.SetBusy(thread - 1, true);
      for (int64_t i = 0; i < pool.size(); ++i) {
        const int64_t done = pool.Drain((thread + i) % pool.size(), thread);
        if (done == 0) continue;
        pool.finished_.fetch_add(static_cast<uint64_t>(done),
                                 std::memory_order_release);
      }
      pool.steering_.SetBusy(thread - 1, false);
    }
  }

  static bool SpinForTasks(const Share& share) {
    for (int spins = 0; spins < kSpinsPerYield; ++spins) {
      if (share.HasTasks()) return true;
      _mm_pause();
    }
    return false;
  }

  void AwaitTasks(const Share& share) {
    while (!SpinForTasks(share)) {
      const auto deadline = Clock::now() + kSpinTime;
      while (Clock::now() < deadline) {
        sched_yield();  // The caller may be waiting for this very core.
        if (SpinForTasks(share)) return;
      }
      // The last spin sees any job whose caller missed the flag. That spares
      // callers a fence, and a missed job is only stolen, never lost.
      asleep_.store(1);
      if (SpinForTasks(share)) return;
      Futex(&asleep_, FUTEX_WAIT_PRIVATE, 1);
    }
  }

  // Runs what is left of a share, and returns the count of tasks that it ran.
  int64_t Drain(int64_t owner, int64_t thread) {
    Share& share = shares_[owner];
    int64_t done = 0;
    for (int64_t task = 0; (task = share.Claim(owner == thread)) >= 0; ++done) {
      // Workers round as the caller does, or results would depend on them.
      if (done == 0 && (_mm_getcsr() & kFloatModeMask) != share.float_mode) {
        _mm_setcsr(share.float_mode);
      }
      share.task(share.closure, share.first_task + task, thread);
    }
    return done;
  }

  // A child process has none of the workers, so it starts a new list.
  static inline std::atomic<ThreadPool*> pools{nullptr};

  std::vector<Share> shares_;
  ThreadPool* next_ = nullptr;
  std::vector<Start> starts_;
  Steering steering_;
  std::atomic<uint32_t> asleep_{0};
  // Tasks that workers have finished, and that callers have left to them.
  alignas(kLinePair) std::atomic<uint64_t> finished_{0};
  alignas(kLinePair) uint64_t awaited_ = 0;
  std::atomic<bool> borrowed_{true};
};

void Workers::RunHere(format::KernelTask task, const void* closure,
                      int64_t count) const {
  const int64_t thread = running_ ? this_thread : 0;
  for (int64_t i = 0; i < count; ++i) task(closure, i, thread);
}

void Workers::Run(format::KernelTask task, const void* closure, int64_t count) {
  if (count <= 1 || threads_ <= 1 || running_) {
    return RunHere(task, closure, count);
  }
  if (pool_ == nullptr) {
    pool_ = ThreadPool::Borrow(threads_, cpus_);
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
      const int64_t tasks = std::min(count - first, kMaxTasksPerJob);
      pool_->Run(task, closure, first, tasks, policy_);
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
