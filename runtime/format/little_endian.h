// Fixed-width integers in files. Ingot runs only on little-endian machines.

#ifndef INGOT_RUNTIME_FORMAT_LITTLE_ENDIAN_H_
#define INGOT_RUNTIME_FORMAT_LITTLE_ENDIAN_H_

#include <cstring>
#include <string>

namespace ingot::format {

template <typename T>
T LoadLittle(const void* bytes) {
  T value{};
  std::memcpy(&value, bytes, sizeof(value));
  return value;
}

template <typename T>
void AppendLittle(std::string& bytes, const T& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

}  // namespace ingot::format

#endif  // INGOT_RUNTIME_FORMAT_LITTLE_ENDIAN_H_
