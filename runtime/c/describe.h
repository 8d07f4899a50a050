// A program's interface as JSON, for callers that cannot read C++ structs.

#ifndef RUNTIME_C_DESCRIBE_H_
#define RUNTIME_C_DESCRIBE_H_

#include <string>

#include "runtime/program.h"

namespace ingot::internal {

std::string DescribeAsJson(const Program& program);

}  // namespace ingot::internal

#endif  // RUNTIME_C_DESCRIBE_H_
