// Checksums and compression, for the store and for remote entries.
#ifndef INGOT_CACHE_CODEC_H_
#define INGOT_CACHE_CODEC_H_

#include <cstddef>
#include <string>
#include <string_view>

namespace ingot::cache {

// Appends a checksum of `name` and `body`, so that bytes filed under the wrong
// name are noticed like any other damage.
std::string Seal(std::string_view name, std::string body);

// The body again. Throws Damaged.
std::string Unseal(std::string_view name, std::string sealed);

// One Zstandard frame.
std::string Compress(std::string_view bytes);

// Throws Damaged, also for a frame that holds more than `max_size` bytes.
std::string Decompress(std::string_view frame, size_t max_size);

}  // namespace ingot::cache

#endif  // INGOT_CACHE_CODEC_H_
