// Scalars that follow from sizes alone, so the host needs no kernel for them.

#ifndef COMPILER_LOWER_HOST_VALUES_H_
#define COMPILER_LOWER_HOST_VALUES_H_

#include <optional>

#include "compiler/codegen/kernel.h"

namespace ingot::lower {

// An `i64[]` or a `bool[]` as a size, if it is one.
std::optional<ir::Size> HostValue(const codegen::Graph& graph, ir::Value value);

}  // namespace ingot::lower

#endif  // COMPILER_LOWER_HOST_VALUES_H_
