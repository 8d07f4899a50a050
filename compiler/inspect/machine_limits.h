// Measures the most that this CPU can compute, and read from memory.

#ifndef COMPILER_INSPECT_MACHINE_LIMITS_H_
#define COMPILER_INSPECT_MACHINE_LIMITS_H_

namespace ingot::inspect {

struct MachineLimits {
  double operations_per_second = 0;  // In f32. A multiply-add counts as two.
  double bytes_per_second = 0;
};

// Takes under half a second. The CPU must have vectors of that size.
MachineLimits MeasureMachine(int threads, int vector_bytes);

}  // namespace ingot::inspect

#endif  // COMPILER_INSPECT_MACHINE_LIMITS_H_
