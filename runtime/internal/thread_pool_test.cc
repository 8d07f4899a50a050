#include <gtest/gtest.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cfenv>
#include <fstream>
#include <latch>
#include <string>
#include <thread>
#include <vector>

#include "runtime/internal/affinity.h"
#include "runtime/internal/workers.h"

namespace ingot::internal {
namespace {

template <typename Task>
void RunTasks(Workers& workers, int64_t count, const Task& task) {
  workers.Run(
      [](const void* closure, int64_t index, int64_t thread) {
        (*static_cast<const Task*>(closure))(index, thread);
      },
      &task, count);
}

// Neither task ends before both have begun, so the worker must take one.
template <typename Task>
void OnAWorker(Workers& workers, const Task& task) {
  std::latch begun(2);
  RunTasks(workers, 2, [&](int64_t, int64_t thread) {
    begun.arrive_and_wait();
    if (thread != 0) task();
  });
}

TEST(ThreadPool, RunsEachTaskOnceAndNeverTwoUnderOneThreadNumber) {
  for (const int threads : {1, 2, 5}) {
    Workers workers(threads, threads);
    for (int64_t count = 0; count < 200; ++count) {
      std::vector<int> runs(count);
      std::vector<std::atomic<bool>> in_use(threads);
      RunTasks(workers, count, [&](int64_t task, int64_t thread) {
        EXPECT_FALSE(in_use.at(thread).exchange(true));
        ++runs.at(task);
        in_use[thread] = false;
      });
      EXPECT_EQ(runs, std::vector<int>(count, 1));
    }
  }
}

TEST(ThreadPool, KeepsANestedRunOnItsThread) {
  Workers workers(2, 2);
  std::vector<int64_t> threads;
  OnAWorker(workers, [&] {
    RunTasks(workers, 3,
             [&](int64_t, int64_t thread) { threads.push_back(thread); });
  });
  EXPECT_EQ(threads, std::vector<int64_t>(3, 1));
}

TEST(ThreadPool, ServesCallersAtOnce) {
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < 4; ++caller) {
    callers.emplace_back([] {
      Workers workers(3, 6);
      std::array<int, 7> runs{};
      for (int call = 1; call <= 500; ++call) {
        RunTasks(workers, runs.size(),
                 [&](int64_t task, int64_t) { ++runs[task]; });
        workers.Release();
        for (const int count : runs) ASSERT_EQ(count, call);
      }
    });
  }
}

TEST(ThreadPool, SleepsWhenIdleAndWakesAwayFromTheCaller) {
  Workers workers(2, 2);
  int64_t worker = 0;
  OnAWorker(workers, [&] { worker = syscall(SYS_gettid); });
  // The third word is the thread's state. A worker that spins stays at R.
  for (std::string word; word != "S"; std::this_thread::yield()) {
    std::ifstream("/proc/self/task/" + std::to_string(worker) + "/stat") >>
        word >> word >> word;
  }
  cpu_set_t own;
  ASSERT_EQ(sched_getaffinity(0, sizeof(own), &own), 0);
  if (CPU_COUNT(&own) < 2) GTEST_SKIP() << "there is only one core";
  // The caller's task looks, because the caller lends its core once it waits.
  std::latch looked(2);
  cpu_set_t allowed;
  RunTasks(workers, 2, [&](int64_t, int64_t thread) {
    if (thread == 0) sched_getaffinity(worker, sizeof(allowed), &allowed);
    looked.arrive_and_wait();
  });
  EXPECT_EQ(CPU_COUNT(&allowed), CPU_COUNT(&own) - 1);
}

TEST(ThreadPool, LeavesWorkersOutOfACallThatIsPinnedToOneCore) {
  const CpuSet own = CpuSet::OfThisThread();
  if (own.count() < 2) GTEST_SKIP() << "there is only one core";
  for (const int threads : {2, 12}) {
    Workers workers(threads, threads);
    OnAWorker(workers, [] {});
    CpuSet one;
    one.Add(sched_getcpu());
    ASSERT_TRUE(one.ApplyTo(pthread_self()));
    // A change of affinity is seen once the workers have slept.
    const auto comes_to = [&](bool wanted) {
      for (int tries = 0; tries < 10'000; ++tries) {
        std::this_thread::sleep_for(10 * kSpinTime);
        std::atomic<bool> was_helped = false;
        RunTasks(workers, 24, [&](int64_t, int64_t thread) {
          if (thread != 0) was_helped = true;
          std::this_thread::sleep_for(kSpinTime);
        });
        if (was_helped == wanted) return true;
      }
      return false;
    };
    EXPECT_TRUE(comes_to(false));
    ASSERT_TRUE(own.ApplyTo(pthread_self()));
    EXPECT_TRUE(comes_to(true));
  }
}

TEST(WakePolicy, LeavesWorkersAsleepOnlyForALoneCallThatWillBeBrief) {
  using std::chrono::microseconds;
  const format::KernelTask task = [](const void*, int64_t, int64_t) {};
  WakePolicy policy;
  WakePolicy::Clock::time_point now;
  const auto is_alone = [&](int pause, WakePolicy::Outlook outlook, int work) {
    policy.Begin(outlook, now += microseconds(pause));
    const bool alone = policy.alone();
    policy.AddWork(microseconds(work));
    EXPECT_EQ(policy.alone(), alone && work < 100);
    policy.End(now += microseconds(work));
    return alone;
  };
  EXPECT_FALSE(is_alone(1000, {task, 8}, 20)) << "nothing is known";
  EXPECT_TRUE(is_alone(1000, {task, 8}, 20));
  EXPECT_FALSE(is_alone(5, {task, 8}, 20)) << "a run of calls";
  EXPECT_FALSE(is_alone(1000, {task, 9}, 20)) << "larger tensors";
  EXPECT_TRUE(is_alone(1000, {task, 8}, 500));
  EXPECT_FALSE(is_alone(1000, {task, 8}, 20)) << "the last was long";
  EXPECT_FALSE(is_alone(1000, {nullptr, 8}, 20)) << "another entry";
}

TEST(ThreadPool, RoundsAsTheCallerDoes) {
  Workers workers(2, 2);
  for (const int mode : {FE_UPWARD, FE_TONEAREST}) {
    ASSERT_EQ(std::fesetround(mode), 0);
    volatile float tiny = 1e-20F;
    volatile float sum = 0;
    OnAWorker(workers, [&] { sum = 1 + tiny; });
    EXPECT_EQ(sum > 1, mode == FE_UPWARD);
  }
}

TEST(ThreadPool, GivesKernelsMegabytesOfStack) {
  Workers workers(2, 2);
  size_t bytes = 0;
  OnAWorker(workers, [&] {
    pthread_attr_t attributes;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstacksize(&attributes, &bytes);
    pthread_attr_destroy(&attributes);
  });
  EXPECT_GE(bytes, 4U << 20);
}

TEST(ThreadPool, StartsNewWorkersAfterFork) {
  Workers workers(2, 2);
  OnAWorker(workers, [] {});
  workers.Release();
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    OnAWorker(workers, [] { _exit(7); });
    _exit(1);
  }
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_TRUE(WIFEXITED(status) && WEXITSTATUS(status) == 7) << status;
}

}  // namespace
}  // namespace ingot::internal
