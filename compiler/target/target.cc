#include "compiler/target/target.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "compiler/base/error.h"
#include "compiler/base/text.h"
#include "runtime/format/cpu_levels.h"

namespace ingot {
namespace {

// The pinned NVRTC builds for these.
constexpr std::array kCudaArchs = {75, 80, 86, 87, 89, 90, 100, 103, 120, 121};
static_assert(kCudaArchs[0] == kOldestCard.arch);
// Cards that it does not know, and the code that they run.
constexpr std::array<std::pair<int, CudaCard>, 2> kStandIns = {
    {{88, {.arch = 86}}, {110, {.arch = 100, .is_ptx = true}}}};

constexpr int kCudaVectorBytes = 16;
constexpr int kCudaRegisters = 255;

// A feature that no level has. The runtime's HostCpu must look for it too.
// Those of one level are in the order in which processors gained them.
struct Extension {
  std::string_view architecture;
  std::string_view feature;
  CpuLevel least_level;
};
constexpr std::array kExtensions = {
    Extension{format::kX86, "avxvnni", CpuLevel::kAvx2},
    Extension{format::kX86, "avx512vnni", CpuLevel::kAvx512},
    Extension{format::kArm, "dotprod", CpuLevel::kBaseline},
    Extension{format::kArm, "i8mm", CpuLevel::kBaseline},
    Extension{format::kArm, "bf16", CpuLevel::kBaseline},
};

// Cuts `text` after the first `separator`, and returns what was before that.
std::string_view TakeUntil(std::string_view& text, char separator) {
  const std::string_view first = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(first.size() + 1, text.size()));
  return first;
}

bool Extends(const format::LevelInfo& level, std::string_view feature) {
  return std::ranges::any_of(kExtensions, [&](const Extension& extension) {
    return extension.architecture == level.architecture &&
           extension.feature == feature && extension.least_level <= level.level;
  });
}

format::CpuTarget ParseCpu(std::string_view architecture,
                           std::string_view variant) {
  std::string_view rest = variant;
  const std::string_view name = TakeUntil(rest, '+');
  std::vector<std::string> known;
  for (const format::LevelInfo& level : format::LevelsOf(architecture)) {
    known.emplace_back(level.name);
    if (name != level.name || variant.ends_with('+')) continue;
    format::CpuTarget cpu = format::TargetOf(architecture, level.level);
    while (!rest.empty()) {
      const std::string_view feature = TakeUntil(rest, '+');
      if (!Extends(level, feature)) {
        throw UserError(Cat("`", feature,
                            "` is not a feature that can be added to ", name));
      }
      cpu.features.emplace(feature);
    }
    return cpu;
  }
  if (known.empty()) {
    throw UserError(Cat("`", architecture, "` is not a CPU architecture"));
  }
  throw UserError(
      Cat("`", variant, "` is not a CPU variant; use one of ", Join(known)));
}

}  // namespace

Target::Target(const format::CpuTarget& cpu) : machine_(cpu) {
  if (format::LevelOf(cpu) == nullptr) {
    throw UserError(
        Cat("this release of Ingot does not know the CPU `", NameOf(cpu), "`"));
  }
}

Target Target::Parse(std::string_view text) {
  if (text.find('-') == std::string_view::npos) return ParseCard(text);
  const std::string_view architecture = TakeUntil(text, '-');
  return Target(ParseCpu(architecture, text));
}

Target Target::ParseCard(std::string_view text) {
  std::vector<std::string> known;
  for (const int arch : kCudaArchs) {
    const Target cubin(CudaCard{.arch = arch});
    const Target ptx(CudaCard{.arch = arch, .is_ptx = true});
    if (text == cubin.Name()) return cubin;
    if (text == ptx.Name()) return ptx;
    known.push_back(cubin.Name());
  }
  for (const auto& [arch, card] : kStandIns) {
    if (text == Cat("sm_", arch)) return Target(card);
    if (text == Cat("compute_", arch)) return Target(CudaCard{card.arch, true});
  }
  throw UserError(
      Cat("`", text, "` is not a CUDA architecture; use one of ", Join(known)));
}

std::string Target::ToString() const {
  return is_cpu() ? Cat(cpu().architecture, "-", Name()) : Name();
}

std::string Target::Name() const {
  if (is_cpu()) return NameOf(cpu());
  return Cat(card().is_ptx ? "compute_" : "sm_", card().arch);
}

Target Target::Keeping(const std::vector<std::string>& extensions) const {
  format::CpuTarget kept =
      format::TargetOf(cpu().architecture, LevelOf(cpu())->level);
  for (const std::string& feature : extensions) {
    if (cpu().features.contains(feature)) kept.features.insert(feature);
  }
  return Target(kept);
}

std::vector<Target> Target::Extended(
    const std::set<std::string>& extensions) const {
  std::vector<Target> targets = {*this};
  format::CpuTarget extended = cpu();
  for (const Extension& extension : kExtensions) {
    if (extension.architecture == cpu().architecture &&
        extension.least_level == LevelOf(cpu())->level &&
        extensions.contains(std::string(extension.feature))) {
      extended.features.emplace(extension.feature);
      targets.emplace_back(extended);
    }
  }
  return targets;
}

int Target::VectorBytes() const {
  return is_cpu() ? LevelOf(cpu())->vector_bytes : kCudaVectorBytes;
}

int Target::Registers() const {
  return is_cpu() ? LevelOf(cpu())->vector_registers : kCudaRegisters;
}

int64_t Target::SharedBytes() const {
  if (card().arch < 80) return 64 * 1024;
  const bool is_large =
      !card().is_ptx && card().arch >= 90 && card().arch < 110;
  return int64_t{is_large ? 227 : 99} * 1024;
}

}  // namespace ingot
