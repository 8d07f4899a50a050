#include "tests/gpu/emulator/grid.h"

#include <algorithm>
#include <numeric>
#include <string>

#include "tests/gpu/emulator/host_floats.h"

namespace ingot::emulator {
namespace {

constexpr uint32_t kNowhere = ~uint32_t{0};

// Lanes that have parted run from the earliest instruction on, so they rejoin.
class WarpRunner {
 public:
  WarpRunner(const Kernel& kernel, const Warp& warp, Mask threads)
      : code_(kernel.code.data()), warp_(warp), threads_(threads) {}

  const Warp& warp() const { return warp_; }

  void Start() {
    live_ = threads_;
    next_.fill(0);
    warp_.copies.clear();
  }

  // Returns the barrier that all its lanes passed, or kNowhere if all left.
  uint32_t RunToBarrier() {
    Mask waiting = 0;
    try {
      while (waiting != live_) {
        waiting = RunEarliestLanes(waiting);
        if (waiting == kAllLanes && MeetAtWarpInstruction()) waiting = 0;
      }
      if (live_ == 0) return kNowhere;
      at_ = next_[std::countr_zero(live_)];
      Require(code_[at_].flow == Flow::kBarrier && LanesAt(at_) == threads_,
              CUDA_ERROR_LAUNCH_FAILED,
              "divergent barrier: only part of the warp reaches it");
    } catch (Fault& fault) {
      fault.message += ", at PTX line " + std::to_string(code_[at_].line) +
                       " in warp " +
                       std::to_string(warp_.first_thread / kLanes);
      throw;
    }
    next_.fill(at_ + 1);
    return at_;
  }

 private:
  Mask LanesAt(uint32_t position) const {
    Mask lanes = 0;
    for (int i = 0; i < kLanes; ++i) lanes |= Mask{next_[i] == position} << i;
    return lanes & live_;
  }

  // Lanes arrive there apart if a path to it lies later in the code.
  bool MeetAtWarpInstruction() const {
    return code_[next_[0]].flow == Flow::kWholeWarp &&
           LanesAt(next_[0]) == kAllLanes;
  }

  uint32_t Earliest(Mask lanes) const {
    uint32_t earliest = kNowhere;
    ForEachLane(lanes, [&](int i) { earliest = std::min(earliest, next_[i]); });
    return earliest;
  }

  void Send(Mask lanes, uint32_t position) {
    ForEachLane(lanes, [&](int lane) { next_[lane] = position; });
  }

  Mask Guard(const Instruction& instruction) const {
    const auto* flags =
        reinterpret_cast<const uint32_t*>(warp_.Lanes(*instruction.guard));
    Mask lanes = 0;
    for (int i = 0; i < kLanes; ++i) lanes |= Mask{flags[i] != 0} << i;
    return instruction.guard_is_negated ? ~lanes : lanes;
  }

  // Takes and returns the lanes that wait for others.
  Mask RunEarliestLanes(Mask waiting) {
    at_ = Earliest(live_ & ~waiting);
    const Mask lanes = LanesAt(at_);
    waiting &= ~lanes;
    const uint32_t others = Earliest(live_ & ~waiting & ~lanes);
    while (at_ < others) {
      const Instruction& instruction = code_[at_];
      const Mask active =
          instruction.guard ? lanes & Guard(instruction) : lanes;
      const Flow flow = instruction.flow;
      if (active == 0) {
        ++at_;
      } else if (flow == Flow::kNext ||
                 (flow == Flow::kWholeWarp && active == kAllLanes)) {
        instruction.run(instruction, warp_, active);
        ++at_;
      } else if (flow == Flow::kBranch && active == lanes) {
        at_ = instruction.number;
      } else {
        Send(lanes & ~active, at_ + 1);
        Send(active, flow == Flow::kBranch ? instruction.number : at_);
        if (flow == Flow::kExit) live_ &= ~active;
        return flow >= Flow::kBarrier ? waiting | active : waiting;
      }
    }
    Send(lanes, at_);
    return waiting;
  }

  const Instruction* code_;
  Warp warp_;
  Mask threads_;
  Mask live_ = 0;
  uint32_t at_ = 0;
  std::array<uint32_t, kLanes> next_{};
};

// Sets x, y and z of kLaunchRegisters[number].
void SetRegisters(const Warp& warp, int lane, uint32_t number,
                  const std::array<uint32_t, 3>& values) {
  for (uint32_t axis = 0; axis < 3; ++axis) {
    warp.Write({.offset = (3 * number + axis) * 4 * kLanes}, lane,
               values[axis]);
  }
}

std::array<uint32_t, 3> Coordinates(uint64_t index,
                                    const std::array<uint32_t, 3>& sizes) {
  return {static_cast<uint32_t>(index % sizes[0]),
          static_cast<uint32_t>(index / sizes[0] % sizes[1]),
          static_cast<uint32_t>(index / sizes[0] / sizes[1])};
}

class BlockRunner {
 public:
  BlockRunner(const Launch& launch, Memory& memory, Counts* counts)
      : launch_(launch),
        memory_(memory),
        constants_(launch.kernel->constants),
        shared_(launch.kernel->static_shared_bytes +
                launch.dynamic_shared_bytes),
        parameters_(launch.parameters.size()) {
    const Kernel& kernel = *launch.kernel;
    const int threads =
        static_cast<int>(launch.block[0] * launch.block[1] * launch.block[2]);
    const size_t warps = (threads + kLanes - 1) / kLanes;
    std::ranges::copy(launch.parameters, parameters_.bytes.begin());
    registers_.assign(warps * kernel.register_bytes, kPoison);
    for (int i = 0; i < threads && kernel.local_bytes > 0; ++i) {
      local_.emplace_back(kernel.local_bytes);
    }
    for (int first = 0; first < threads; first += kLanes) {
      const Warp warp{{&registers_[warps_.size() * kernel.register_bytes],
                       constants_.data()},
                      first,
                      &memory,
                      &shared_,
                      &parameters_,
                      local_.empty() ? nullptr : &local_[first],
                      counts};
      const int lanes = std::min(threads - first, kLanes);
      for (int lane = 0; lane < lanes; ++lane) {
        SetRegisters(warp, lane, 0, Coordinates(first + lane, launch.block));
        SetRegisters(warp, lane, 1, launch.block);
        SetRegisters(warp, lane, 3, launch.grid);
      }
      warps_.emplace_back(kernel, warp, kAllLanes >> (kLanes - lanes));
    }
  }

  void Run(uint64_t block, std::mt19937_64& random) {
    memory_.clock().StartBlock();
    std::ranges::fill(shared_.bytes, kPoison);
    shared_.history.Start();
    const std::array<uint32_t, 3> position = Coordinates(block, launch_.grid);
    for (WarpRunner& runner : warps_) {
      runner.Start();
      for (int lane = 0; lane < kLanes; ++lane) {
        SetRegisters(runner.warp(), lane, 2, position);
      }
    }
    for (uint32_t barrier = 0; barrier != kNowhere;) {
      const size_t first = random() % warps_.size();
      const size_t step = random() % 2 == 0 ? 1 : warps_.size() - 1;
      barrier = warps_[first].RunToBarrier();
      for (size_t i = 1; i < warps_.size(); ++i) {
        WarpRunner& runner = warps_[(first + i * step) % warps_.size()];
        Require(runner.RunToBarrier() == barrier, CUDA_ERROR_LAUNCH_FAILED,
                "divergent barrier: only some of the warps reach it");
      }
      memory_.clock().StartPhase();
    }
  }

 private:
  const Launch& launch_;
  Memory& memory_;
  std::vector<std::byte> constants_;
  std::vector<std::byte> registers_;
  Region shared_;
  Region parameters_;
  std::vector<Region> local_;
  std::vector<WarpRunner> warps_;
};

// The host program may have changed how floats round or flush.
class DefaultFloatMode {
 public:
  DefaultFloatMode() { host::SetMode(host::kDefaultMode); }
  ~DefaultFloatMode() { host::SetMode(before_); }

 private:
  uint64_t before_ = host::Mode();
};

}  // namespace

void RunGrid(const Launch& launch, Memory& memory, std::mt19937_64& random) {
  const DefaultFloatMode mode;
  memory.clock().StartLaunch();
  Counts counts;
  BlockRunner runner(launch, memory, Counts::AreWanted() ? &counts : nullptr);
  const uint64_t count =
      uint64_t{launch.grid[0]} * launch.grid[1] * launch.grid[2];
  uint64_t step = random() % count + 1;
  while (std::gcd(step, count) != 1) ++step;
  uint64_t block = random() % count;
  for (uint64_t i = 0; i < count; ++i, block = (block + step) % count) {
    try {
      runner.Run(block, random);
    } catch (Fault& fault) {
      fault.message += " of block " + std::to_string(block);
      throw;
    }
  }
  Counts::Report(launch.kernel->name, counts.bytes(), counts.bank_conflicts());
}

}  // namespace ingot::emulator
