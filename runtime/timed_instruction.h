// What a profile is made of. Not part of the compatibility promise.

#ifndef INGOT_RUNTIME_TIMED_INSTRUCTION_H_
#define INGOT_RUNTIME_TIMED_INSTRUCTION_H_

#include <cstddef>
#include <cstdint>

namespace ingot {

// One run of an instruction of a plan, in nanoseconds of the steady clock.
struct TimedInstruction {
  size_t index = 0;
  int64_t start = 0;
  int64_t end = 0;
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_TIMED_INSTRUCTION_H_
