// Checks a description, so that the interpreter need not.

#ifndef INGOT_RUNTIME_FORMAT_VALIDATE_H_
#define INGOT_RUNTIME_FORMAT_VALIDATE_H_

#include <cstdint>

#include "runtime/format/description.h"
#include "runtime/format/plan.h"
#include "runtime/status.h"

namespace ingot::format {

inline constexpr Opcode kLastOpcode = Opcode::kGrowArena;

// The grid, the block and the shared memory that start a CUDA launch's list.
inline constexpr int32_t kCudaLaunchSettings = 7;

// Succeeds if every index in every plan is in range, every opcode is allowed
// where it stands, and the weights have sizes and layouts that can be stored.
// It cannot vouch for the addresses that a plan computes, or for kernels.
Status Validate(const Description& description);

}  // namespace ingot::format

#endif  // INGOT_RUNTIME_FORMAT_VALIDATE_H_
