// Prints what a number of threads can reach: GFLOP/s in f32 multiply-adds, and
// GB/s in reading memory.

#include "compiler/inspect/machine_limits.h"

#include <cstdio>
#include <cstdlib>

int main(int argc, char** argv) {
#ifdef __AVX512F__
  constexpr int kVectorBytes = 64;
#else
  constexpr int kVectorBytes = 32;
#endif
  const int threads =
      argc > 1 ? static_cast<int>(std::strtol(argv[1], nullptr, 10)) : 1;
  const auto [operations, bytes] =
      ingot::inspect::MeasureMachine(threads, kVectorBytes);
  std::printf("%f %f\n", operations * 1e-9, bytes * 1e-9);
}
