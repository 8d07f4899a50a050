// Device memory. Its addresses are none that the host can use.

#ifndef TESTS_GPU_EMULATOR_MEMORY_H_
#define TESTS_GPU_EMULATOR_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "tests/gpu/emulator/races.h"

namespace ingot::emulator {

// Every float made of these bytes is a NaN.
inline constexpr std::byte kPoison{0xFF};

// Where shared and local memory appear among generic addresses.
inline constexpr uint64_t kSharedWindow = uint64_t{1} << 58;
inline constexpr uint64_t kLocalWindow = uint64_t{2} << 58;
inline constexpr uint64_t kGlobalWindow = uint64_t{4} << 58;

struct Region {
  // From 1 GiB on it holds zeros, so that only the pages in use cost anything.
  explicit Region(uint64_t size);

  std::byte* At(uint64_t offset, uint64_t count) {
    if (offset > bytes.size() || count > bytes.size() - offset) {
      OutOfBounds(offset, count);
    }
    return bytes.data() + offset;
  }
  [[noreturn]] void OutOfBounds(uint64_t offset, uint64_t count) const;

  Zeroed<std::byte> storage;
  std::span<std::byte> bytes;
  AccessHistory history;
};

class Memory {
 public:
  explicit Memory(uint64_t capacity) : free_bytes_(capacity) {}

  uint64_t Allocate(uint64_t bytes);
  void Free(uint64_t address);

  // The allocation that `address` is in or near, and the offset from its start.
  Region& Find(uint64_t address, uint64_t* offset) {
    const uint64_t slot = (address - kGlobalWindow) >> kSlotBits;
    Require(slot < slots_.size() && slots_[slot] != nullptr,
            CUDA_ERROR_ILLEGAL_ADDRESS,
            "the address is not that of live device memory");
    *offset = address - StartOf(slot);
    return *slots_[slot];
  }

  std::byte* At(uint64_t address, uint64_t count) {
    uint64_t offset = 0;
    Region& region = Find(address, &offset);
    return region.At(offset, count);
  }

  Clock& clock() { return clock_; }

 private:
  static constexpr int kSlotBits = 38;

  // Far from its neighbours, and no better aligned than CUDA promises.
  static uint64_t StartOf(uint64_t slot) {
    return kGlobalWindow + (slot << kSlotBits) + (uint64_t{1} << 36) + 256;
  }

  uint64_t free_bytes_;
  std::vector<std::unique_ptr<Region>> slots_;  // Never reused.
  Clock clock_;
};

}  // namespace ingot::emulator

#endif  // TESTS_GPU_EMULATOR_MEMORY_H_
