#include "tools/cli/explain_command.h"

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <map>
#include <set>
#include <string_view>
#include <vector>

#include "compiler/base/text.h"
#include "tools/cli/difference.h"
#include "tools/cli/report.h"

namespace ingot::cli {
namespace {

constexpr size_t kMostLinesShown = 20;

// One new node renumbers all the values and weights after it.
Lines WithoutNumbering(const Lines& graph) {
  Lines lines;
  for (const std::string& line : graph) {
    std::string& kept = lines.emplace_back();
    for (const char c : line) {
      const bool is_number = std::isdigit(static_cast<unsigned char>(c)) &&
                             (kept.ends_with('%') || kept.ends_with("weight<"));
      if (!is_number) kept += c;
    }
  }
  return lines;
}

Difference CompareGraphs(const Lines& before, const Lines& after) {
  const Difference nodes =
      Compare(WithoutNumbering(before), WithoutNumbering(after));
  return nodes.empty() ? Compare(before, after) : nodes;  // Then, operands.
}

Lines WithPlaces(const Provenance& build) {
  Lines lines;
  for (size_t i = 0; i < build.graph.size(); ++i) {
    std::string line = build.graph[i];
    line.erase(0, line.find_first_not_of(' '));
    lines.push_back(
        build.places[i].empty() ? line : Cat(line, "  # ", build.places[i]));
  }
  return lines;
}

void PrintSome(const char* mark, const Lines& lines) {
  for (size_t i = 0; i < std::min(lines.size(), kMostLinesShown); ++i) {
    std::printf("  %s %s\n", mark, lines[i].c_str());
  }
  if (lines.size() > kMostLinesShown) {
    std::printf("  %s and %zu more\n", mark, lines.size() - kMostLinesShown);
  }
}

Lines Select(const Lines& lines, const std::vector<size_t>& positions) {
  Lines selected;
  selected.reserve(positions.size());
  for (const size_t position : positions) selected.push_back(lines[position]);
  return selected;
}

// Returns whether there was any.
bool PrintDifference(const char* heading, const Difference& difference,
                     const Lines& before, const Lines& after) {
  if (difference.empty()) return false;
  std::printf("%s:\n", heading);
  PrintSome("-", Select(before, difference.removed));
  PrintSome("+", Select(after, difference.added));
  return true;
}

bool PrintCauses(const Provenance& before, const Provenance& after) {
  bool any = PrintDifference("The graph differs",
                             CompareGraphs(before.graph, after.graph),
                             WithPlaces(before), WithPlaces(after));
  for (const auto& [heading, list] :
       {std::pair("Constants differ", &Provenance::constants),
        std::pair("Guards differ", &Provenance::guards),
        std::pair("Flags differ", &Provenance::flags),
        std::pair("Tools differ", &Provenance::tools)}) {
    any |= PrintDifference(heading, Compare(before.*list, after.*list),
                           before.*list, after.*list);
  }
  return any;
}

// Returns whether there were any.
bool PrintNewKernels(const Provenance& before, const Provenance& after) {
  std::set<std::string> known;
  std::set<std::string> wanted;
  for (const KernelKey& kernel : before.kernels) known.insert(kernel.key);
  std::map<std::string, Lines> targets;
  size_t count = 0;
  for (const KernelKey& kernel : after.kernels) {
    if (!wanted.insert(kernel.key).second || known.contains(kernel.key)) {
      continue;
    }
    targets[kernel.name].push_back(kernel.target);
    ++count;
  }
  std::printf("%zu of %zu kernels are new%s\n", count, wanted.size(),
              count == 0 ? "." : ":");
  Lines lines;
  for (const auto& [name, list] : targets) {
    lines.push_back(Cat(name, " for ", Join(list)));
  }
  PrintSome("+", lines);
  return count > 0;
}

}  // namespace

void Explain(const std::string& before_path, const std::string& after_path) {
  const Provenance before = ReadProvenance(before_path);
  const Provenance after = ReadProvenance(after_path);
  const bool has_cause = PrintCauses(before, after);
  if (!has_cause) {
    std::puts("The graph, the guards, the flags and the tools are the same.");
  }
  const bool has_new_kernels = PrintNewKernels(before, after);
  if (has_cause) return;
  std::puts(has_new_kernels
                ? "Ingot itself differs: two versions of it made these builds."
                : "If any was compiled again, the cache was another one, could "
                  "not be reached, or had evicted it.");
}

}  // namespace ingot::cli
