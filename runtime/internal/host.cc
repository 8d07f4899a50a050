#include "runtime/internal/host.h"

#include <cpuid.h>

#include <algorithm>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "runtime/internal/affinity.h"

namespace ingot::internal {
namespace {

struct CpuidLeaf {
  explicit CpuidLeaf(unsigned leaf) {
    __get_cpuid_count(leaf, 0, &eax, &ebx, &ecx, &edx);
  }
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
};

bool HasAll(uint32_t bits, uint32_t wanted) {
  return (bits & wanted) == wanted;
}

// The registers that the kernel saves when it switches threads.
uint32_t SavedRegisters() {
  uint32_t low = 0;
  uint32_t high = 0;
  __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

std::optional<CpuLevel> DetectCpuLevel() {
  constexpr uint32_t kYmmState = 0x06;
  constexpr uint32_t kZmmState = 0xe0;
  const CpuidLeaf basic(1);
  const CpuidLeaf structured(7);
  const CpuidLeaf extended(0x80000001);
  if (!HasAll(basic.ecx, bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 |
                             bit_POPCNT | bit_CMPXCHG16B)) {
    return std::nullopt;
  }
  if (!HasAll(basic.ecx,
              bit_AVX | bit_FMA | bit_F16C | bit_MOVBE | bit_OSXSAVE) ||
      !HasAll(structured.ebx, bit_AVX2 | bit_BMI | bit_BMI2) ||
      !HasAll(extended.ecx, bit_LZCNT) ||
      !HasAll(SavedRegisters(), kYmmState)) {
    return CpuLevel::kBaseline;
  }
  if (!HasAll(structured.ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512CD |
                                  bit_AVX512DQ | bit_AVX512VL) ||
      !HasAll(SavedRegisters(), kZmmState)) {
    return CpuLevel::kAvx2;
  }
  return CpuLevel::kAvx512;
}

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

Result<CpuLevel> ChooseCpuLevel(CpuLevel limit) {
  static const std::optional<CpuLevel> kDetected = DetectCpuLevel();
  if (!kDetected) {
    return Status(StatusCode::kUnsupported,
                  "this CPU lacks x86-64-v2 (SSE4.2), which Ingot needs");
  }
  const char* variable = std::getenv("INGOT_CPU");
  const std::string_view name = variable != nullptr ? variable : "";
  CpuLevel wanted = CpuLevel::kAvx512;
  if (name == "baseline") {
    wanted = CpuLevel::kBaseline;
  } else if (name == "avx2") {
    wanted = CpuLevel::kAvx2;
  } else if (name != "avx512" && !name.empty()) {
    return Status(StatusCode::kInvalidArgument,
                  "INGOT_CPU is '" + std::string(name) +
                      "'; use baseline, avx2 or avx512");
  }
  return std::min({limit, wanted, *kDetected});
}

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

int UsableCpus() {
  const int cpus = AllowedCpus().count();
  return std::clamp(CgroupCpuQuota("").value_or(cpus), 1, std::max(cpus, 1));
}

}  // namespace ingot::internal
