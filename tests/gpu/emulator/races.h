// Finds data races, whatever order the threads happened to run in.

#ifndef TESTS_GPU_EMULATOR_RACES_H_
#define TESTS_GPU_EMULATOR_RACES_H_

#include <bit>
#include <cstdint>
#include <cstdlib>
#include <memory>

#include "tests/gpu/emulator/fault.h"

namespace ingot::emulator {

struct Free {
  void operator()(void* memory) const { std::free(memory); }
};
template <typename T>
using Zeroed = std::unique_ptr<T, Free>;

// Unlike a vector, it leaves its pages untouched.
template <typename T>
Zeroed<T> NewZeroed(uint64_t count) {
  Zeroed<T> memory(static_cast<T*>(std::calloc(count + 1, sizeof(T))));
  Require(memory != nullptr, CUDA_ERROR_OUT_OF_MEMORY,
          "the host has no memory");
  return memory;
}

// A phase is one block's run from a barrier to the next. Each thread has a
// stamp of its own in each phase, and stamps only grow.
struct Clock {
  static constexpr uint64_t kSeveralThreads = 1024;

  void StartPhase() { phase += kSeveralThreads + 1; }
  void StartBlock() {
    StartPhase();
    block = phase;
  }
  void StartLaunch() {
    StartBlock();
    launch = block;
  }

  bool IsOfEarlierBlock(uint64_t stamp) const {
    return stamp >= launch && stamp < block;
  }
  // Whether nothing orders the access with that stamp before `thread`'s next.
  bool Races(uint64_t stamp, int thread) const {
    return stamp >= phase ? stamp != phase + thread : IsOfEarlierBlock(stamp);
  }

  uint64_t launch = 0;
  uint64_t block = 0;
  uint64_t phase = 0;
};

// Who last read and wrote each part of some memory. The parts are as small as
// the smallest access so far.
class AccessHistory {
 public:
  explicit AccessHistory(uint64_t bytes) : bytes_(bytes) {}

  template <bool kWrites>
  void Note(const Clock& clock, int thread, uint64_t offset, unsigned bytes) {
    if (bytes_ > kMostBytes) return;
    if (!cells_ || bytes < (1U << shift_)) {
      if (!kWrites && !cells_) return;  // Weights are only ever read.
      Restart(bytes);
    }
    Cell* cell = cells_.get() + (offset >> shift_);
    for (const Cell* end = cell + (bytes >> shift_); cell != end; ++cell) {
      Require(!clock.Races(cell->writer, thread), CUDA_ERROR_LAUNCH_FAILED,
              "data race: another thread wrote this, with no barrier between");
      if (kWrites) {
        Require(!clock.Races(cell->reader, thread), CUDA_ERROR_LAUNCH_FAILED,
                "data race: another thread read this, with no barrier between");
        cell->writer = clock.phase + thread;
      } else if (!clock.Races(cell->reader, thread)) {
        cell->reader = clock.phase + thread;
      } else if (cell->reader >= clock.phase) {
        cell->reader = clock.phase + Clock::kSeveralThreads;
      }
    }
  }

  // The read-only cache does not see a launch's own writes, barrier or not.
  void RequireUnwritten(const Clock& clock, uint64_t offset) const {
    Require(!cells_ || cells_.get()[offset >> shift_].writer < clock.launch,
            CUDA_ERROR_LAUNCH_FAILED,
            "a read-only load of what this launch wrote");
  }

  // Also tracks the reads that come before the first write.
  void Start() { Restart(4); }

 private:
  // The history of a larger allocation would not fit in memory.
  static constexpr uint64_t kMostBytes = uint64_t{256} << 20;

  struct Cell {
    uint64_t writer;
    uint64_t reader;
  };

  void Restart(unsigned access_bytes) {
    shift_ = std::countr_zero(access_bytes | 4);
    cells_ = NewZeroed<Cell>(bytes_ >> shift_);
  }

  uint64_t bytes_;
  int shift_ = 2;
  Zeroed<Cell> cells_;
};

}  // namespace ingot::emulator

#endif  // TESTS_GPU_EMULATOR_RACES_H_
