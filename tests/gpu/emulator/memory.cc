#include "tests/gpu/emulator/memory.h"

#include <algorithm>
#include <string>

namespace ingot::emulator {

Region::Region(uint64_t size)
    : storage(NewZeroed<std::byte>(size)),
      bytes(storage.get(), size),
      history(size) {
  if (size < uint64_t{1} << 30) std::ranges::fill(bytes, kPoison);
}

void Region::OutOfBounds(uint64_t offset, uint64_t count) const {
  throw Fault{CUDA_ERROR_ILLEGAL_ADDRESS,
              "out of bounds: " + std::to_string(count) + " bytes at offset " +
                  std::to_string(static_cast<int64_t>(offset)) + " of " +
                  std::to_string(bytes.size())};
}

uint64_t Memory::Allocate(uint64_t bytes) {
  Require(bytes > 0, CUDA_ERROR_INVALID_VALUE, "an allocation of 0 bytes");
  Require(bytes <= free_bytes_, CUDA_ERROR_OUT_OF_MEMORY, "");
  free_bytes_ -= bytes;
  slots_.push_back(std::make_unique<Region>(bytes));
  return StartOf(slots_.size() - 1);
}

void Memory::Free(uint64_t address) {
  uint64_t offset = 0;
  const Region& region = Find(address, &offset);
  Require(offset == 0, CUDA_ERROR_INVALID_VALUE,
          "the address is not the start of an allocation");
  free_bytes_ += region.bytes.size();
  slots_[(address - kGlobalWindow) >> kSlotBits].reset();
}

}  // namespace ingot::emulator
