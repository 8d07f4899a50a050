#include "runtime/internal/usable_cpus.h"

#include <gtest/gtest.h>
#include <sched.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <string>
#include <thread>

namespace ingot::internal {
namespace {

using Files = std::map<std::string, std::string>;

std::string RootWith(const Files& files) {
  const std::filesystem::path root = testing::TempDir() + "root";
  std::filesystem::remove_all(root);
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << "\n";
  }
  return root;
}

std::optional<int> QuotaWith(const Files& files) {
  return CgroupCpuQuota(RootWith(files));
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

int CpusUnder(const std::string& quota) {
  return UsableCpus(RootWith(
      {{"proc/self/cgroup", "0::/"}, {"sys/fs/cgroup/cpu.max", quota}}));
}

TEST(UsableCpus, AreTheFewerOfTheQuotaAndTheAffinity) {
  cpu_set_t cpus;
  ASSERT_EQ(sched_getaffinity(0, sizeof(cpus), &cpus), 0);
  EXPECT_EQ(CpusUnder("max 100000"), CPU_COUNT(&cpus));
  EXPECT_EQ(CpusUnder("100000000 1000"), CPU_COUNT(&cpus));
  EXPECT_EQ(CpusUnder("50000 100000"), 1);
  std::thread([&] {
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    ASSERT_EQ(sched_setaffinity(0, sizeof(cpus), &cpus), 0);
    EXPECT_EQ(CpusUnder("800000 100000"), 1);
  }).join();
}

}  // namespace
}  // namespace ingot::internal
