// Prints what a number of threads can reach: GFLOP/s in f32 multiply-adds, and
// GB/s in reading memory.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <thread>
#include <vector>

namespace {

#ifdef __AVX512F__
constexpr int kLanes = 16;
#else
constexpr int kLanes = 8;
#endif
using Vector = float __attribute__((ext_vector_type(kLanes)));

constexpr int kSums = 12;  // Enough to hide the latency of two multipliers.
constexpr int kSteps = 50'000'000;
constexpr size_t kBytes = size_t{1} << 29;
constexpr size_t kStreams = 4;

void Keep(const Vector& sum) {
  volatile float sink = 0;
  for (int lane = 0; lane < kLanes; ++lane) sink = sink + sum[lane];
}

void MultiplyAdd(int /*thread*/) {
  const volatile float seed = 0.5F;
  const Vector factor = seed;
  std::array<Vector, kSums> sums{};
  for (Vector& sum : sums) sum = seed;
  for (int step = 0; step < kSteps; ++step) {
#pragma unroll
    for (int i = 0; i < kSums; ++i) sums[i] = sums[i] * factor + factor;
  }
  std::ranges::for_each(sums, Keep);
}

void Read(const Vector* data, size_t count) {
  std::array<Vector, kStreams> sums{};
  const size_t length = count / kStreams;
  for (size_t i = 0; i < length; ++i) {
#pragma unroll
    for (size_t j = 0; j < kStreams; ++j) sums[j] += data[j * length + i];
  }
  std::ranges::for_each(sums, Keep);
}

double BestNanoseconds(int threads, const std::function<void(int)>& work) {
  auto best = std::chrono::steady_clock::duration::max();
  for (int attempt = 0; attempt < 5; ++attempt) {
    const auto start = std::chrono::steady_clock::now();
    {
      std::vector<std::jthread> workers(threads);
      for (int i = 0; i < threads; ++i) workers[i] = std::jthread(work, i);
    }
    best = std::min(best, std::chrono::steady_clock::now() - start);
  }
  return std::chrono::duration<double, std::nano>(best).count();
}

}  // namespace

int main(int argc, char** argv) {
  const int threads =
      argc > 1 ? static_cast<int>(std::strtol(argv[1], nullptr, 10)) : 1;
  const std::vector<Vector> data(kBytes / sizeof(Vector), 1.0F);
  const size_t share = data.size() / threads;
  const double reading =
      BestNanoseconds(threads, [&](int i) { Read(&data[i * share], share); });
  const double multiplying = BestNanoseconds(threads, MultiplyAdd);
  std::printf("%f %f\n", 2.0 * kLanes * kSums * kSteps * threads / multiplying,
              kBytes / reading);
}
