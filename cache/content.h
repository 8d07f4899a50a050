// What an entry of the cache holds.
#ifndef INGOT_CACHE_CONTENT_H_
#define INGOT_CACHE_CONTENT_H_

#include <cstdint>

namespace ingot::cache {

enum class Content : uint8_t { kKernel = 0, kProgram = 1, kCapture = 2 };

}  // namespace ingot::cache

#endif  // INGOT_CACHE_CONTENT_H_
