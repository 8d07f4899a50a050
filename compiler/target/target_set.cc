#include "compiler/target/target_set.h"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <utility>

#include "compiler/base/error.h"
#include "compiler/base/text.h"
#include "runtime/format/cpu_levels.h"

namespace ingot {
namespace {

bool IsVariantOf(std::string_view architecture, std::string_view variant) try {
  Target::Parse(Cat(architecture, "-", variant));
  return true;
} catch (const UserError&) {
  return false;
}

std::vector<Target> CpuTargets(std::string_view architecture,
                               std::vector<std::string> variants) {
  if (format::LevelsOf(architecture).empty()) {
    throw UserError(Cat("`", architecture,
                        "` is not a CPU architecture that Ingot builds for; "
                        "use one of ",
                        format::kX86, ", ", format::kArm));
  }
  std::erase_if(variants, [&](const std::string& variant) {
    const auto has = [&](std::string_view a) {
      return IsVariantOf(a, variant);
    };
    return !has(architecture) &&
           std::ranges::any_of(format::kArchitectures, has);
  });
  if (variants.empty()) {
    for (const format::LevelInfo& level : format::LevelsOf(architecture)) {
      variants.emplace_back(level.name);
    }
  }
  std::map<std::pair<CpuLevel, std::string>, Target> sorted;
  for (const std::string& variant : variants) {
    const Target target = Target::Parse(Cat(architecture, "-", variant));
    sorted.emplace(std::pair(LevelOf(target.cpu())->level, target.Name()),
                   target);
  }
  std::vector<Target> targets;
  targets.reserve(sorted.size());
  for (const auto& [order, target] : sorted) targets.push_back(target);
  return targets;
}

std::vector<Target> CudaTargets(const std::vector<std::string>& archs) {
  std::set<std::pair<bool, int32_t>> cards;
  int32_t oldest = INT32_MAX;
  for (const std::string& name : archs) {
    const CudaCard card = Target::ParseCard(name).card();
    oldest = std::min(oldest, card.arch);
    cards.emplace(card.is_ptx, card.arch);
  }
  // For the cards between and after those that have a cubin.
  if (!archs.empty()) cards.emplace(true, oldest);
  std::vector<Target> targets;
  targets.reserve(cards.size());
  for (const auto& [is_ptx, arch] : cards) {
    targets.emplace_back(CudaCard{arch, is_ptx});
  }
  return targets;
}

}  // namespace

TargetSet ParseTargets(const std::vector<std::string>& cpu_variants,
                       const std::vector<std::string>& cuda_archs,
                       std::string_view architecture) {
  return {CpuTargets(architecture, cpu_variants), CudaTargets(cuda_archs)};
}

std::vector<Target> WithExtensions(const std::vector<Target>& cpus,
                                   const std::set<std::string>& extensions) {
  std::vector<std::string> variants;
  for (const Target& target : cpus) {
    for (const Target& extended : target.Extended(extensions)) {
      variants.push_back(extended.Name());
    }
  }
  return CpuTargets(cpus.at(0).cpu().architecture, variants);
}

Target CommonTarget(const std::vector<Target>& targets) {
  if (targets.at(0).device() == Device::kCuda) {
    return std::ranges::min(
        targets, {}, [](const Target& target) { return target.card().arch; });
  }
  format::CpuTarget common = targets[0].cpu();
  for (const Target& target : targets) {
    for (const std::string& feature : MissingFeatures(common, target.cpu())) {
      common.features.erase(feature);
    }
  }
  return Target(common);
}

}  // namespace ingot
