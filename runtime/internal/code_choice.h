// Which build of a program's CPU kernels runs.

#ifndef INGOT_RUNTIME_INTERNAL_CODE_CHOICE_H_
#define INGOT_RUNTIME_INTERNAL_CODE_CHOICE_H_

#include <cstddef>
#include <vector>

#include "runtime/device.h"
#include "runtime/format/description.h"
#include "runtime/status.h"

namespace ingot::internal {

struct CodeChoice {
  size_t target = 0;
  CpuLevel level = CpuLevel::kBaseline;
};

// Of the `targets` that `host` can run, and whose level is above neither
// `limit` nor $INGOT_CPU, the one of the highest level and then most features.
Result<CodeChoice> ChooseCode(const std::vector<format::CpuTarget>& targets,
                              const format::CpuTarget& host, CpuLevel limit);

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_INTERNAL_CODE_CHOICE_H_
