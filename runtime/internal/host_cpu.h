#ifndef INGOT_RUNTIME_INTERNAL_HOST_CPU_H_
#define INGOT_RUNTIME_INTERNAL_HOST_CPU_H_

#include "runtime/format/description.h"

namespace ingot::internal {

// This CPU, with the features that both it and the kernel support, of those
// that a program's code may need.
format::CpuTarget HostCpu();

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_INTERNAL_HOST_CPU_H_
