// How many threads are worth starting, for a program and for the compiler.

#ifndef INGOT_RUNTIME_INTERNAL_USABLE_CPUS_H_
#define INGOT_RUNTIME_INTERNAL_USABLE_CPUS_H_

#include <optional>
#include <string>

namespace ingot::internal {

// Paths are taken under `root`, which is "" but in tests.

// The CPUs that affinity and the cgroup's quota let this process keep busy.
int UsableCpus(const std::string& root = "");

// The tightest CPU quota, rounded up, of the process's cgroup and those above
// it, version 1 or 2.
std::optional<int> CgroupCpuQuota(const std::string& root);

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_INTERNAL_USABLE_CPUS_H_
