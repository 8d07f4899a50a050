#include "runtime/internal/host.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <string>

namespace ingot::internal {
namespace {

std::optional<int> QuotaWith(const std::map<std::string, std::string>& files) {
  const std::filesystem::path root = testing::TempDir() + "root";
  std::filesystem::remove_all(root);
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << "\n";
  }
  return CgroupCpuQuota(root);
}

TEST(Cgroups, TheTightestQuotaAboveTheProcessCountsAndIsRoundedUp) {
  EXPECT_EQ(QuotaWith({{"proc/self/cgroup", "0::/a/b/c"},
                       {"sys/fs/cgroup/a/cpu.max", "250000 100000"},
                       {"sys/fs/cgroup/a/b/cpu.max", "800000 100000"},
                       {"sys/fs/cgroup/a/b/c/cpu.max", "max 100000"}}),
            3);
}

TEST(Cgroups, Version1IsReadToo) {
  EXPECT_EQ(QuotaWith({{"proc/self/cgroup", "5:cpuset:/x\n4:cpu,cpuacct:/a"},
                       {"sys/fs/cgroup/cpu/x/cpu.cfs_quota_us", "100000"},
                       {"sys/fs/cgroup/cpu/x/cpu.cfs_period_us", "100000"},
                       {"sys/fs/cgroup/cpu/a/cpu.cfs_quota_us", "200000"},
                       {"sys/fs/cgroup/cpu/a/cpu.cfs_period_us", "100000"}}),
            2);
}

TEST(Cgroups, MayBeAbsentOrUnlimited) {
  EXPECT_EQ(QuotaWith({}), std::nullopt);
  EXPECT_EQ(QuotaWith({{"proc/self/cgroup", "0::/"},
                       {"sys/fs/cgroup/cpu.max", "max 100000"}}),
            std::nullopt);
}

}  // namespace
}  // namespace ingot::internal
