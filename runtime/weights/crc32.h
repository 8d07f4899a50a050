// Zip's checksum.

#ifndef RUNTIME_WEIGHTS_CRC32_H_
#define RUNTIME_WEIGHTS_CRC32_H_

#include <cstdint>
#include <string_view>

namespace ingot::internal {

uint32_t Crc32(std::string_view bytes);

}  // namespace ingot::internal

#endif  // RUNTIME_WEIGHTS_CRC32_H_
