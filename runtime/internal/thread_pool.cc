#include "runtime/internal/thread_pool.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <csignal>

#include "runtime/internal/processor.h"

namespace ingot::internal {
namespace {

using Clock = WakePolicy::Clock;

constexpr int kSpinsPerYield = 512;
constexpr int kRoundsPerRescue = 4;
constexpr size_t kStackBytes = size_t{8} << 20;

thread_local int64_t this_thread = 0;

void Futex(std::atomic<uint32_t>* word, int operation, uint32_t value) {
  syscall(SYS_futex, word, operation, value, nullptr, nullptr, 0);
}

}  // namespace

// The tasks that one thread takes first. A job is dealt to each share whole,
// so that starting it costs a worker one cache miss.
struct alignas(kLinePair) ThreadPool::Share {
  static uint64_t Range(uint64_t begin, uint64_t end) {
    return begin | (end << 32);
  }
  static uint32_t Begin(uint64_t range) { return static_cast<uint32_t>(range); }
  static uint32_t End(uint64_t range) { return range >> 32; }

  bool SpinForTasks() const {
    for (int spins = 0; spins < kSpinsPerYield; ++spins) {
      const uint64_t now = range.load(std::memory_order_relaxed);
      if (Begin(now) != End(now)) return true;
      Pause();
    }
    return false;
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
  Job job;
  uint32_t float_mode = 0;
};

ThreadPool::ThreadPool(int threads)
    : size_(threads),
      shares_(static_cast<size_t>(threads)),
      steering_(threads - 1) {}

ThreadPool::~ThreadPool() { EndWorkers(); }

int64_t ThreadPool::ThisThread() { return this_thread; }

// If the system refuses a thread, the others steal its share.
void ThreadPool::StartWorkers() {
  workers_.reserve(shares_.size());
  pthread_attr_t attributes;
  if (pthread_attr_init(&attributes) != 0) return;
  pthread_attr_setstacksize(&attributes, kStackBytes);
  // Workers inherit this mask, and so take none of the application's signals.
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  for (const int own : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGPROF}) {
    sigdelset(&blocked, own);
  }
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  for (int64_t thread = 1; thread < size(); ++thread) {
    Worker& worker = workers_.emplace_back(Worker{this, thread, {}});
    if (pthread_create(&worker.handle, &attributes, &Work, &worker) != 0) {
      workers_.pop_back();
      break;
    }
    steering_.Add(worker.handle);
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  pthread_attr_destroy(&attributes);
}

void ThreadPool::EndWorkers() {
  ending_.store(true);
  WakeWorkers();
  for (const Worker& worker : workers_) pthread_join(worker.handle, nullptr);
  workers_.clear();
}

void ThreadPool::WakeWorkers() {
  asleep_.store(0);
  Futex(&asleep_, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void ThreadPool::Run(const Job& job, int64_t count, WakePolicy& policy) {
  steering_.FollowCaller(/*after_pause=*/IsAsleep());
  const int64_t dealt =
      steering_.caller_is_pinned() ? 1 : std::min(size(), count);
  const uint32_t float_mode = FloatMode();
  // The caller's share goes last, or a late thief would start on it.
  auto end = static_cast<uint64_t>(count);
  for (int64_t thread = dealt; thread-- > 0;) {
    const auto begin =
        static_cast<uint64_t>((count * thread + dealt - 1) / dealt);
    Share& share = shares_[thread];
    share.job = job;
    share.float_mode = float_mode;
    share.range.store(Share::Range(begin, end), std::memory_order_release);
    end = begin;
  }
  if (dealt > 1 && IsAsleep()) WakeWorkers();
  const Clock::time_point start =
      policy.measuring() ? Clock::now() : Clock::time_point();
  int64_t left = count - Drain(0, 0);
  for (int64_t victim = 1; victim < dealt; ++victim) left -= Drain(victim, 0);
  if (policy.measuring()) {
    policy.AddWork((Clock::now() - start) / std::max<int64_t>(count - left, 1) *
                   count);
  }
  awaited_ += static_cast<uint64_t>(left);
  AwaitWorkers(job.cancellation);
}

void ThreadPool::AwaitWorkers(Cancellation* cancellation) {
  for (int spins = 1, rounds = 0;
       finished_.load(std::memory_order_acquire) != awaited_; ++spins) {
    Pause();
    if (spins < kSpinsPerYield) continue;
    spins = 0;
    // A worker in a long task learns of a cancel only through this.
    if (cancellation != nullptr) cancellation->Poll();
    if (++rounds == kRoundsPerRescue) {
      rounds = 0;
      steering_.RescueStalledWorker();
    }
    // Yielding to another process instead would cost a whole time slice.
    if (steering_.MayShareThisCore()) sched_yield();
  }
}

void* ThreadPool::Work(void* worker) {
  ThreadPool& pool = *static_cast<Worker*>(worker)->pool;
  pthread_setname_np(pthread_self(), "ingot-worker");
  const int64_t thread = this_thread = static_cast<Worker*>(worker)->thread;
  while (pool.AwaitTasks(pool.shares_[thread])) {
    pool.steering_.SetBusy(thread - 1, true);
    for (int64_t i = 0; i < pool.size(); ++i) {
      const int64_t done = pool.Drain((thread + i) % pool.size(), thread);
      if (done == 0) continue;
      pool.finished_.fetch_add(static_cast<uint64_t>(done),
                               std::memory_order_release);
    }
    pool.steering_.SetBusy(thread - 1, false);
  }
  // This worker may have set the flag again, and so let another fall asleep.
  pool.WakeWorkers();
  return nullptr;
}

// False when the pool ends.
bool ThreadPool::AwaitTasks(const Share& share) {
  while (!share.SpinForTasks()) {
    const auto deadline = Clock::now() + kSpinTime;
    while (Clock::now() < deadline && !ending_.load()) {
      sched_yield();  // The caller may be waiting for this very core.
      if (share.SpinForTasks()) return true;
    }
    // The last spin sees any job whose caller missed the flag. That spares
    // callers a fence, and a missed job is only stolen, never lost.
    asleep_.store(1);
    if (ending_.load()) return false;
    if (share.SpinForTasks()) return true;
    Futex(&asleep_, FUTEX_WAIT_PRIVATE, 1);
  }
  return true;
}

// Takes what is left of a share, and returns the count of tasks that it took.
int64_t ThreadPool::Drain(int64_t owner, int64_t thread) {
  Share& share = shares_[owner];
  int64_t done = 0;
  for (int64_t task = 0; (task = share.Claim(owner == thread)) >= 0; ++done) {
    if (done == 0) {
      DropFetchedInstructions();
      // Workers round as the caller does, or results would depend on them.
      if (FloatMode() != share.float_mode) SetFloatMode(share.float_mode);
    }
    const Job& job = share.job;
    if (MustStop(job.cancellation, thread)) continue;
    job.task(job.closure, job.first_task + task, thread);
  }
  return done;
}

}  // namespace ingot::internal
