// What a program's code can be for.

#ifndef INGOT_RUNTIME_DEVICE_H_
#define INGOT_RUNTIME_DEVICE_H_

#include <cstdint>

namespace ingot {

enum class Device : uint8_t { kCpu, kCuda };

// On x86-64, the levels v2, v3 and v4. Arm has only the first, Armv8.0.
enum class CpuLevel : uint8_t { kBaseline, kAvx2, kAvx512 };

}  // namespace ingot

#endif  // INGOT_RUNTIME_DEVICE_H_
