#include "runtime/internal/usable_cpus.h"

#include <algorithm>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "runtime/internal/affinity.h"

namespace ingot::internal {
namespace {

// Empty if the file cannot be read.
std::string ReadSmallFile(const std::string& path) {
  std::FILE* file = std::fopen(path.c_str(), "re");
  if (file == nullptr) return "";
  std::string text(8192, '\0');
  text.resize(std::fread(text.data(), 1, text.size(), file));
  std::fclose(file);
  return text;
}

// `text` is "<quota> <period>", where "max" or -1 means no limit.
std::optional<int> ParseQuota(const std::string& text) {
  char* rest = nullptr;
  const int64_t quota = std::strtoll(text.c_str(), &rest, 10);
  const int64_t period = std::strtoll(rest, nullptr, 10);
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>((quota - 1) / period + 1, INT_MAX));
}

std::optional<int> QuotaOf(const std::string& mount, const std::string& group,
                           bool unified) {
  if (unified) return ParseQuota(ReadSmallFile(mount + group + "/cpu.max"));
  const std::string prefix = mount + "/cpu" + group + "/cpu.cfs_";
  return ParseQuota(ReadSmallFile(prefix + "quota_us") + " " +
                    ReadSmallFile(prefix + "period_us"));
}

}  // namespace

std::optional<int> CgroupCpuQuota(const std::string& root) {
  const std::string mount = root + "/sys/fs/cgroup";
  const std::string lines = ReadSmallFile(root + "/proc/self/cgroup");
  std::optional<int> tightest;
  // Each line is "<id>:<controllers>:<group>".
  for (size_t begin = 0, end = 0; begin < lines.size(); begin = end + 1) {
    end = std::min(lines.find('\n', begin), lines.size());
    const size_t first = lines.find(':', begin);
    const size_t second = first < end ? lines.find(':', first + 1) : end;
    if (second >= end) continue;
    const std::string controllers = lines.substr(first + 1, second - first - 1);
    const bool unified = controllers.empty();
    if (!unified &&
        ("," + controllers + ",").find(",cpu,") == std::string::npos) {
      continue;
    }
    std::string group = lines.substr(second + 1, end - second - 1);
    for (;;) {
      const std::optional<int> quota = QuotaOf(mount, group, unified);
      if (quota && (!tightest || *quota < *tightest)) tightest = quota;
      const size_t slash = group.rfind('/');
      if (slash == std::string::npos) break;
      group.resize(slash);
    }
  }
  return tightest;
}

int UsableCpus(const std::string& root) {
  const int cpus = AllowedCpus().count();
  return std::clamp(CgroupCpuQuota(root).value_or(cpus), 1, std::max(cpus, 1));
}

}  // namespace ingot::internal
