#include "runtime/internal/code_choice.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "runtime/format/cpu_levels.h"

namespace ingot::internal {
namespace {

using format::CpuTarget;

// As "a, b or c".
std::string ListOf(const std::vector<std::string>& items, const char* last) {
  std::string text;
  for (size_t i = 0; i < items.size(); ++i) {
    if (i > 0) text += i + 1 == items.size() ? last : ", ";
    text += items[i];
  }
  return text;
}

// A level, and if $INGOT_CPU is set the features beyond a level that it lists.
struct Limit {
  bool Allows(const CpuTarget& target, CpuLevel its_level) const {
    if (its_level > level) return false;
    const std::vector<std::string> extra = MissingFeatures(
        target, format::TargetOf(target.architecture, its_level));
    return !extensions ||
           std::all_of(extra.begin(), extra.end(), [&](const auto& feature) {
             return extensions->find("+" + feature + "+") != std::string::npos;
           });
  }

  CpuLevel level;
  std::optional<std::string> extensions;  // As "+a+b+".
};

Result<Limit> LowerByEnvironment(CpuLevel limit, const CpuTarget& host) {
  const char* variable = std::getenv("INGOT_CPU");
  if (variable == nullptr || *variable == '\0') return Limit{limit, {}};
  const std::string text = std::string(variable) + "+";
  const size_t plus = text.find('+');
  std::vector<std::string> names;
  for (const format::LevelInfo& info : format::LevelsOf(host.architecture)) {
    if (info.name == text.substr(0, plus)) {
      return Limit{std::min(limit, info.level), text.substr(plus)};
    }
    names.emplace_back(info.name);
  }
  return Status(StatusCode::kInvalidArgument,
                "INGOT_CPU is '" + std::string(variable) + "'; use " +
                    ListOf(names, " or "));
}

CpuLevel LevelOrBaseline(const CpuTarget& target) {
  const format::LevelInfo* info = format::LevelOf(target);
  return info == nullptr ? CpuLevel::kBaseline : info->level;
}

// Says what stands in the way of the target that asks least of the host.
Status NoCode(const std::vector<CpuTarget>& targets, const CpuTarget& host,
              CpuLevel limit) {
  const std::string message = "the program has no code for this CPU";
  if (targets.empty()) return {StatusCode::kUnsupported, message};
  const auto demands = [&](const CpuTarget& target) {
    return std::pair(target.architecture != host.architecture,
                     target.features.size());
  };
  const CpuTarget& least = *std::min_element(
      targets.begin(), targets.end(),
      [&](const auto& a, const auto& b) { return demands(a) < demands(b); });
  if (least.architecture != host.architecture) {
    return {StatusCode::kUnsupported,
            message + ": it was built for " + least.architecture +
                ", and this machine is " + host.architecture};
  }
  const std::vector<std::string> missing = MissingFeatures(least, host);
  const std::string obstacle =
      missing.empty()
          ? "is above " + std::string(format::NameOf(limit)) +
                ", the limit that INGOT_CPU or max_cpu_level sets"
          : "needs " + ListOf(missing, " and ") + ", which this CPU lacks";
  return {StatusCode::kUnsupported,
          message + ": its variant " + NameOf(least) + " " + obstacle};
}

}  // namespace

Result<CodeChoice> ChooseCode(const std::vector<CpuTarget>& targets,
                              const CpuTarget& host, CpuLevel limit) {
  const Result<Limit> highest = LowerByEnvironment(limit, host);
  if (!highest.ok()) return highest.status();
  const auto rank = [&](const CodeChoice& choice) {
    return std::pair(choice.level, targets[choice.target].features.size());
  };
  std::optional<CodeChoice> best;
  for (size_t i = 0; i < targets.size(); ++i) {
    const CodeChoice choice{i, LevelOrBaseline(targets[i])};
    const bool runs = targets[i].architecture == host.architecture &&
                      MissingFeatures(targets[i], host).empty() &&
                      highest->Allows(targets[i], choice.level);
    if (runs && (!best || rank(choice) > rank(*best))) best = choice;
  }
  if (!best) return NoCode(targets, host, highest->level);
  return *best;
}

}  // namespace ingot::internal
