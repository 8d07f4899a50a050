// A program's interface as JSON, for callers that cannot read C++ structs.

#ifndef INGOT_RUNTIME_C_DESCRIBE_H_
#define INGOT_RUNTIME_C_DESCRIBE_H_

#include <string>

#include "runtime/program.h"

namespace ingot::internal {

std::string DescribeAsJson(const Program& program);

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_C_DESCRIBE_H_
