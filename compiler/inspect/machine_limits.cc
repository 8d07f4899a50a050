#include "compiler/inspect/machine_limits.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstring>
#include <functional>
#include <thread>
#include <vector>

namespace ingot::inspect {
namespace {

constexpr int kSums = 12;  // Enough to hide the latency of two multipliers.
constexpr int kSteps = 2'000'000;
constexpr size_t kFloats = size_t{1} << 26;
constexpr size_t kStreams = 4;

// With no `data`, it multiplies and adds. Otherwise it reads `count` floats.
template <int kLanes>
[[gnu::always_inline]] inline void Work(const float* data, size_t count) {
  // GCC ignores this attribute on an alias.
  // NOLINTNEXTLINE(modernize-use-using)
  typedef float Vector __attribute__((vector_size(kLanes * sizeof(float))));
  volatile float sink = 0.5F;
  const Vector factor = Vector{} + sink;
  Vector sums[kSums];
  for (Vector& sum : sums) sum = Vector{} + sink;
  for (int step = 0; data == nullptr && step < kSteps; ++step) {
#pragma GCC unroll 12
    for (Vector& sum : sums) sum = sum * factor + factor;
  }
  const size_t length = count / kStreams;
  for (size_t i = 0; i + kLanes <= length; i += kLanes) {
#pragma GCC unroll 4
    for (size_t stream = 0; stream < kStreams; ++stream) {
      Vector part;
      std::memcpy(&part, data + stream * length + i, sizeof(part));
      sums[stream] += part;
    }
  }
  for (const Vector sum : sums) {
    for (int lane = 0; lane < kLanes; ++lane) sink = sink + sum[lane];
  }
}

[[gnu::target("avx512f")]] void WorkInAvx512(const float* data, size_t count) {
  Work<16>(data, count);
}
[[gnu::target("avx2,fma")]] void WorkInAvx2(const float* data, size_t count) {
  Work<8>(data, count);
}
void WorkInSse(const float* data, size_t count) { Work<4>(data, count); }

// The threads stay runnable between attempts. New ones may all start on one
// core, and end before the system has moved them apart.
double BestSeconds(int threads, const std::function<void(int)>& work) {
  constexpr int kAttempts = 12;
  std::atomic<int> finished = 0;
  auto best = std::chrono::steady_clock::duration::max();
  const auto repeat = [&](int thread) {
    for (int attempt = 1; attempt <= kAttempts; ++attempt) {
      const auto start = std::chrono::steady_clock::now();
      work(thread);
      ++finished;
      while (finished < attempt * threads) std::this_thread::yield();
      // Only the first attempt may find the others ahead of it.
      if (thread == 0 && attempt > 1)
        best = std::min(best, std::chrono::steady_clock::now() - start);
    }
  };
  {
    std::vector<std::jthread> workers(threads);
    for (int i = 0; i < threads; ++i) workers[i] = std::jthread(repeat, i);
  }
  return std::chrono::duration<double>(best).count();
}

}  // namespace

MachineLimits MeasureMachine(int threads, int vector_bytes) {
  auto* work = vector_bytes == 64 ? WorkInAvx512 : WorkInAvx2;
  if (vector_bytes == 16) work = WorkInSse;
  const std::vector<float> data(kFloats, 1.0F);
  const size_t share = data.size() / threads;
  const double reading =
      BestSeconds(threads, [&](int i) { work(&data[i * share], share); });
  const double multiplying =
      BestSeconds(threads, [&](int) { work(nullptr, 0); });
  const double lanes = vector_bytes / double{sizeof(float)};
  return {2 * lanes * kSums * kSteps * threads / multiplying,
          kFloats * sizeof(float) / reading};
}

}  // namespace ingot::inspect
