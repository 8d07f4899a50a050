// Zip's checksum.

#ifndef INGOT_RUNTIME_WEIGHTS_CRC32_H_
#define INGOT_RUNTIME_WEIGHTS_CRC32_H_

#include <cstdint>
#include <string_view>

namespace ingot::internal {

uint32_t Crc32(std::string_view bytes);

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_WEIGHTS_CRC32_H_
