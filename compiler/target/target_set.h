// All the targets of one program.

#ifndef COMPILER_TARGET_TARGET_SET_H_
#define COMPILER_TARGET_TARGET_SET_H_

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/target/target.h"
#include "runtime/format/cpu_levels.h"

namespace ingot {

struct TargetSet {
  std::vector<Target> cpu;   // Never empty.
  std::vector<Target> cuda;  // Empty if the program has no CUDA code.
};

// No variants mean every level. Those of another CPU architecture are passed
// over, so one list serves them all. Each card such as "sm_90" gets a cubin,
// and the oldest of any kind gets PTX, for all other cards from there on. The
// order and repeats of the names do not matter. Throws UserError.
TargetSet ParseTargets(const std::vector<std::string>& cpu_variants,
                       const std::vector<std::string>& cuda_archs,
                       std::string_view architecture = format::kX86);

// Each of `cpus`, and beside it the same with its level's `extensions`.
std::vector<Target> WithExtensions(const std::vector<Target>& cpus,
                                   const std::set<std::string>& extensions);

// The most that all of one device's `targets` have. They share their plans and
// their kernels' source, so this is the target of the passes and of lowering.
Target CommonTarget(const std::vector<Target>& targets);

}  // namespace ingot

#endif  // COMPILER_TARGET_TARGET_SET_H_
