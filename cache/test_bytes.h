// Contents for tests.
#ifndef INGOT_CACHE_TEST_BYTES_H_
#define INGOT_CACHE_TEST_BYTES_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace ingot::cache {

// Incompressible bytes that depend on the arguments alone.
inline std::string RandomBytes(size_t size, std::string_view seed) {
  uint64_t state = size;
  const auto step = [&state](uint8_t input) {
    state = (state + input) * 6364136223846793005U + 1442695040888963407U;
    return static_cast<char>(state >> 56);
  };
  for (const char letter : seed) step(letter);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = step(0);
  return bytes;
}

}  // namespace ingot::cache

#endif  // INGOT_CACHE_TEST_BYTES_H_
