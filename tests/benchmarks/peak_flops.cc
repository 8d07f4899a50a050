// Prints the GFLOP/s of independent f32 multiply-adds on a number of threads.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <string>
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

__attribute__((min_vector_width(512))) void MultiplyAdd() {
  volatile float seed = 0.5F;
  const Vector factor = seed;
  std::array<Vector, kSums> sums;
  for (Vector& sum : sums) sum = seed;
  for (int step = 0; step < kSteps; ++step) {
#pragma unroll
    for (int i = 0; i < kSums; ++i) sums[i] = sums[i] * factor + factor;
  }
  for (const Vector& sum : sums) {
    for (int lane = 0; lane < kLanes; ++lane) seed = seed + sum[lane];
  }
}

}  // namespace

int main(int argc, char** argv) {
  const int threads = argc > 1 ? std::stoi(argv[1]) : 1;
  double best = 0;
  for (int attempt = 0; attempt < 5; ++attempt) {
    const auto start = std::chrono::steady_clock::now();
    {
      std::vector<std::jthread> workers(threads);
      for (std::jthread& worker : workers) worker = std::jthread(MultiplyAdd);
    }
    const std::chrono::duration<double, std::nano> time =
        std::chrono::steady_clock::now() - start;
    best = std::max(best, 2.0 * kLanes * kSums * kSteps * threads / time.count());
  }
  std::printf("%f\n", best);
}
