// A kernel decoded for execution, and the warp that its instructions act on.

#ifndef TESTS_GPU_EMULATOR_KERNEL_H_
#define TESTS_GPU_EMULATOR_KERNEL_H_

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tests/gpu/emulator/counts.h"
#include "tests/gpu/emulator/memory.h"

namespace ingot::emulator {

inline constexpr int kLanes = 32;
using Mask = uint32_t;
inline constexpr Mask kAllLanes = ~Mask{0};

// 32 lanes of 8 bytes if wide, else of 4, in the registers or the constants.
struct Operand {
  uint32_t offset = 0;
  bool is_constant = false;
  bool is_wide = false;
};

enum class Flow : uint8_t { kNext, kBranch, kExit, kBarrier, kWholeWarp };

struct Instruction;
struct Warp;
using Handler = void (*)(const Instruction&, Warp&, Mask);

struct Instruction {
  Handler run = nullptr;
  Handler inner = nullptr;  // For a handler that wraps another.
  Flow flow = Flow::kNext;
  bool guard_is_negated = false;
  std::optional<Operand> guard;
  std::vector<Operand> operands;  // Results first.
  // A branch's target, an address's offset, or what the handler makes of it.
  uint64_t number = 0;
  std::array<uint8_t, 4> details{};
  int line = 0;
};

// Registers 0 to 11 are x, y and z of these, in this order.
inline constexpr std::array kLaunchRegisters = {"%tid", "%ntid", "%ctaid",
                                                "%nctaid"};

struct Kernel {
  std::string name;
  std::vector<Instruction> code;
  std::vector<std::byte> constants;
  uint32_t register_bytes = 0;
  uint64_t local_bytes = 0;
  uint64_t static_shared_bytes = 0;
  uint64_t max_threads = 0;
  std::vector<uint64_t> parameter_offsets;
  std::vector<uint64_t> parameter_sizes;
  uint64_t parameter_bytes = 0;
  std::vector<uint64_t> allocations;  // Of its global variables.
};

// A lane's `cp.async`, which has read its source and has yet to land.
struct PendingCopy {
  int lane = 0;
  uint32_t group = 0;
  uint64_t target = 0;
  std::array<std::byte, 16> data{};
};

struct Warp {
  std::byte* Lanes(Operand operand) const {
    return banks[operand.is_constant ? 1 : 0] + operand.offset;
  }
  uint64_t Read(Operand operand, int lane) const {
    return operand.is_wide ? reinterpret_cast<uint64_t*>(Lanes(operand))[lane]
                           : reinterpret_cast<uint32_t*>(Lanes(operand))[lane];
  }
  void Write(Operand operand, int lane, uint64_t value) const {
    if (operand.is_wide) {
      reinterpret_cast<uint64_t*>(Lanes(operand))[lane] = value;
    } else {
      reinterpret_cast<uint32_t*>(Lanes(operand))[lane] =
          static_cast<uint32_t>(value);
    }
  }

  std::array<std::byte*, 2> banks{};
  int first_thread = 0;
  Memory* global = nullptr;
  Region* shared = nullptr;
  Region* parameters = nullptr;
  Region* local = nullptr;   // One for each lane, if the kernel has any.
  Counts* counts = nullptr;  // Null unless they are wanted.
  std::vector<PendingCopy> copies;
  std::array<uint32_t, kLanes> committed_groups{};
};

template <typename Visit>
void ForEachLane(Mask lanes, Visit visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(std::countr_zero(lanes));
}

}  // namespace ingot::emulator

#endif  // TESTS_GPU_EMULATOR_KERNEL_H_
