#include "tools/cli/explain_command.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "compiler/base/text.h"
#include "tools/cli/difference.h"
#include "tools/cli/graph_difference.h"
#include "tools/cli/outputs.h"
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
    Print(Cat("  ", mark, " ", lines[i], "\n"));
  }
  if (lines.size() > kMostLinesShown) {
    Print(Cat("  ", mark, " and ", lines.size() - kMostLinesShown, " more\n"));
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
  Print(Cat(heading, ":\n"));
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
  Print(Cat(count, " of ", wanted.size(), " kernels are new",
            count == 0 ? ".\n" : ":\n"));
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
    Print("The graph, the guards, the flags and the tools are the same.\n");
  }
  const bool has_new_kernels = PrintNewKernels(before, after);
  if (has_cause) return;
  Print(has_new_kernels
            ? "Ingot itself differs: two versions of it made these builds.\n"
            : "If any was compiled again, the cache was another one, could "
              "not be reached, or had evicted it.\n");
}

}  // namespace ingot::cli
