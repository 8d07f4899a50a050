// Runs a kernel's blocks and warps, in a shuffled order.

#ifndef TESTS_GPU_EMULATOR_GRID_H_
#define TESTS_GPU_EMULATOR_GRID_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <random>
#include <vector>

#include "tests/gpu/emulator/kernel.h"
#include "tests/gpu/emulator/memory.h"

namespace ingot::emulator {

struct Launch {
  std::shared_ptr<const Kernel> kernel;
  std::array<uint32_t, 3> grid{};
  std::array<uint32_t, 3> block{};
  uint64_t dynamic_shared_bytes = 0;
  std::vector<std::byte> parameters;
};

void RunGrid(const Launch& launch, Memory& memory, std::mt19937_64& random);

}  // namespace ingot::emulator

#endif  // TESTS_GPU_EMULATOR_GRID_H_
