#include "runtime/format/cpu_levels.h"

#include <algorithm>
#include <iterator>

namespace ingot::format {
namespace {

// Each architecture's levels ascend. Stored programs depend on their features.
constexpr std::array kLevels = {
    LevelInfo{kX86, CpuLevel::kBaseline, "baseline", "x86-64-v2", 16, 16,
              "cx16 popcnt sse3 sse4.1 sse4.2 ssse3"},
    LevelInfo{kX86, CpuLevel::kAvx2, "avx2", "x86-64-v3", 32, 16,
              "avx avx2 bmi bmi2 f16c fma lzcnt movbe"},
    LevelInfo{kX86, CpuLevel::kAvx512, "avx512", "x86-64-v4", 64, 32,
              "avx512bw avx512cd avx512dq avx512f avx512vl"},
    LevelInfo{kArm, CpuLevel::kBaseline, "baseline", "armv8-a", 16, 32, "neon"},
};

}  // namespace

std::vector<LevelInfo> LevelsOf(std::string_view architecture) {
  std::vector<LevelInfo> levels;
  for (const LevelInfo& info : kLevels) {
    if (info.architecture == architecture) levels.push_back(info);
  }
  return levels;
}

CpuTarget TargetOf(std::string_view architecture, CpuLevel level) {
  CpuTarget target{std::string(architecture), {}};
  for (const LevelInfo& info : kLevels) {
    if (info.architecture != architecture || info.level > level) continue;
    const std::string_view names = info.added_features;
    for (size_t begin = 0, end = 0; begin < names.size(); begin = end + 1) {
      end = std::min(names.find(' ', begin), names.size());
      target.features.emplace(names.substr(begin, end - begin));
    }
  }
  return target;
}

const LevelInfo* LevelOf(const CpuTarget& target) {
  const LevelInfo* highest = nullptr;
  for (const LevelInfo& info : kLevels) {
    if (info.architecture == target.architecture &&
        MissingFeatures(TargetOf(info.architecture, info.level), target)
            .empty()) {
      highest = &info;
    }
  }
  return highest;
}

std::vector<std::string> MissingFeatures(const CpuTarget& needed,
                                         const CpuTarget& offered) {
  std::vector<std::string> missing;
  std::set_difference(needed.features.begin(), needed.features.end(),
                      offered.features.begin(), offered.features.end(),
                      std::back_inserter(missing));
  return missing;
}

std::string_view NameOf(CpuLevel level) {
  for (const LevelInfo& info : kLevels) {
    if (info.level == level) return info.name;
  }
  return "";
}

std::string NameOf(const CpuTarget& target) {
  std::string name = target.architecture;
  CpuTarget named;
  if (const LevelInfo* info = LevelOf(target)) {
    name = info->name;
    named = TargetOf(info->architecture, info->level);
  }
  for (const std::string& feature : MissingFeatures(target, named)) {
    name += "+" + feature;
  }
  return name;
}

std::array<CpuTarget, 3> ImpliedTargets() {
  return {TargetOf(kX86, CpuLevel::kBaseline), TargetOf(kX86, CpuLevel::kAvx2),
          TargetOf(kX86, CpuLevel::kAvx512)};
}

}  // namespace ingot::format
