// What this machine offers a program.

#ifndef RUNTIME_INTERNAL_HOST_H_
#define RUNTIME_INTERNAL_HOST_H_

#include <optional>
#include <string>

namespace ingot::internal {

// The CPUs that affinity and the cgroup's quota let this process keep busy.
int UsableCpus();

// The tightest CPU quota, rounded up, of the process's cgroup and those above
// it, version 1 or 2. Paths are taken under `root`, which is "" but in tests.
std::optional<int> CgroupCpuQuota(const std::string& root);

}  // namespace ingot::internal

#endif  // RUNTIME_INTERNAL_HOST_H_
