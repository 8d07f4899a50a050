// Bytes as text, and numbers as bytes.
#ifndef INGOT_CACHE_WIRE_H_
#define INGOT_CACHE_WIRE_H_

#include <cstdint>
#include <string>
#include <string_view>

namespace ingot::cache {

std::string ToHex(std::string_view bytes);

// Eight bytes that sort as the number does.
std::string ToBigEndian(uint64_t value);
// Of the first eight bytes. Throws Damaged if there are fewer.
uint64_t FromBigEndian(std::string_view bytes);

}  // namespace ingot::cache

#endif  // INGOT_CACHE_WIRE_H_
