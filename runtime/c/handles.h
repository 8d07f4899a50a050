// What the C API's handles hold, for bindings that extend it.

#ifndef RUNTIME_C_HANDLES_H_
#define RUNTIME_C_HANDLES_H_

#include <string>
#include <vector>

#include "runtime/c/ingot.h"
#include "runtime/program.h"

// NOLINTBEGIN(readability-identifier-naming): these are C's names.
struct ingot_program {
  ingot::Program program;
  std::string description;
};

struct ingot_instance {
  ingot::Instance instance;
};

struct ingot_tensors {
  std::vector<ingot::AnyTensor> tensors;
};
// NOLINTEND(readability-identifier-naming)

namespace ingot::internal {

// Keeps a failure's message for ingot_last_error.
ingot_status Report(const Status& status);

}  // namespace ingot::internal

#endif  // RUNTIME_C_HANDLES_H_
