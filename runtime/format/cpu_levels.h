// The named sets of CPU features, for the compiler and the runtime alike.

#ifndef INGOT_RUNTIME_FORMAT_CPU_LEVELS_H_
#define INGOT_RUNTIME_FORMAT_CPU_LEVELS_H_

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/device.h"
#include "runtime/format/description.h"

namespace ingot::format {

inline constexpr std::string_view kX86 = "x86_64";
inline constexpr std::string_view kArm = "aarch64";
inline constexpr std::array kArchitectures = {kX86, kArm};

struct LevelInfo {
  std::string_view architecture;
  CpuLevel level;
  std::string_view name;           // In `cpu_variants` and $INGOT_CPU.
  std::string_view standard_name;  // What compilers call it.
  int vector_bytes;
  int vector_registers;
  std::string_view added_features;  // To the level below, with spaces between.
};

// From the lowest. An architecture that this release lacks has none.
std::vector<LevelInfo> LevelsOf(std::string_view architecture);

// Exactly that level's features.
CpuTarget TargetOf(std::string_view architecture, CpuLevel level);

// The highest level whose features `target` has, or null.
const LevelInfo* LevelOf(const CpuTarget& target);

// Those of `needed` that `offered` lacks.
std::vector<std::string> MissingFeatures(const CpuTarget& needed,
                                         const CpuTarget& offered);

std::string_view NameOf(CpuLevel level);

// Its level, or else its architecture, then any further features: "avx2",
// "avx512+avx512vnni".
std::string NameOf(const CpuTarget& target);

// What the three extents at the start of a stored CpuKernel are for.
std::array<CpuTarget, 3> ImpliedTargets();

}  // namespace ingot::format

#endif  // INGOT_RUNTIME_FORMAT_CPU_LEVELS_H_
