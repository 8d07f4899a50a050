#include "runtime/weights/crc32.h"

#include <array>
#include <cstddef>

#include "runtime/format/little_endian.h"

namespace ingot::internal {
namespace {

constexpr uint32_t kPolynomial = 0xedb88320;
constexpr size_t kStride = 8;

// Row n gives the checksum of a byte that n zero bytes follow.
constexpr auto kTables = [] {
  std::array<std::array<uint32_t, 256>, kStride> tables{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) {
        crc = (crc >> 1) ^ ((crc & 1) * kPolynomial);
      }
      table[byte] = crc;
    }
  }
  return tables;
}();

}  // namespace

uint32_t Crc32(std::string_view bytes) {
  uint32_t crc = UINT32_MAX;
  for (; bytes.size() >= kStride; bytes.remove_prefix(kStride)) {
    const uint64_t word = format::LoadLittle<uint64_t>(bytes.data()) ^ crc;
    crc = 0;
    for (size_t i = 0; i < kStride; ++i) {
      crc ^= kTables[kStride - 1 - i][(word >> (8 * i)) & 0xff];
    }
  }
  for (const char byte : bytes) {
    crc = (crc >> 8) ^ kTables[0][(crc ^ static_cast<uint8_t>(byte)) & 0xff];
  }
  return ~crc;
}

}  // namespace ingot::internal
