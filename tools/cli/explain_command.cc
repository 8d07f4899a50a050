#include "tools/cli/explain_command.h"

#include <algorithm>
#include <cstdio>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "compiler/base/text.h"
#include "tools/cli/difference.h"
#include "tools/cli/graph_difference.h"
#include "tools/cli/report.h"

namespace ingot::cli {
namespace {

constexpr size_t kMostLinesShown = 20;

// A layer that repeats, or that several variants run, is described once.
Lines DescribeNodes(const Provenance& build,
                    const std::vector<size_t>& positions) {
  Lines lines;
  std::vector<int> counts;
  std::map<std::pair<std::string, std::string>, size_t> known;
  for (const size_t position : positions) {
    std::string line = build.graph[position];
    line.erase(0, line.find_first_not_of(' '));
    const std::string& place = build.places[position];
    const auto [first, is_new] =
        known.try_emplace({WithoutNumbering(line), place}, lines.size());
    if (is_new) {
      lines.push_back(place.empty() ? line : Cat(line, "  # ", place));
      counts.push_back(0);
    }
    ++counts[first->second];
  }
  for (size_t i = 0; i < lines.size(); ++i) {
    if (counts[i] > 1) lines[i] += Cat(" (", counts[i], " times)");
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
bool PrintDifference(const char* heading, const Lines& removed,
                     const Lines& added) {
  if (removed.empty() && added.empty()) return false;
  std::printf("%s:\n", heading);
  PrintSome("-", removed);
  PrintSome("+", added);
  return true;
}

bool PrintCauses(const Provenance& before, const Provenance& after) {
  const Difference nodes = CompareGraphs(before.graph, after.graph);
  bool any =
      PrintDifference("The graph differs", DescribeNodes(before, nodes.removed),
                      DescribeNodes(after, nodes.added));
  for (const auto& [heading, list] :
       {std::pair("Constants differ", &Provenance::constants),
        std::pair("Guards differ", &Provenance::guards),
        std::pair("Flags differ", &Provenance::flags),
        std::pair("Tools differ", &Provenance::tools)}) {
    const auto [removed, added] = Compare(before.*list, after.*list);
    any |= PrintDifference(heading, Select(before.*list, removed),
                           Select(after.*list, added));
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
