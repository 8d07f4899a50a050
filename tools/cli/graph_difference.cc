#include "tools/cli/graph_difference.h"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <vector>

namespace ingot::cli {
namespace {

struct SplitLine {
  std::string form;
  Lines names;  // As "%12", "s0" and "weight<3".
};

std::string_view NumberedPrefix(std::string_view text) {
  for (const std::string_view prefix : {"%", "weight<", "state<"}) {
    if (text.ends_with(prefix)) return prefix;
  }
  const bool is_symbol = text.size() > 1 && text.ends_with('s') &&
                         std::string_view(" <[(-").find(
                             text[text.size() - 2]) != std::string::npos;
  return is_symbol ? "s" : "";
}

SplitLine Split(const std::string& line) {
  SplitLine split;
  bool is_quoted = false;
  for (size_t at = 0; at < line.size();) {
    const size_t end =
        std::min(line.find_first_not_of("0123456789", at), line.size());
    const std::string_view prefix = NumberedPrefix(split.form);
    if (end > at && !is_quoted && !prefix.empty()) {
      split.names.push_back(std::string(prefix) + line.substr(at, end - at));
      at = end;
      continue;
    }
    if (line[at] == '"') is_quoted = !is_quoted;
    const size_t count = line[at] == '\\' ? 2 : 1;
    split.form += line.substr(at, count);
    at += count;
  }
  return split;
}

Lines Forms(const Lines& graph) {
  Lines forms;
  forms.reserve(graph.size());
  for (const std::string& line : graph) forms.push_back(Split(line).form);
  return forms;
}

// Which name of one function stands for which of the other.
class Renumbering {
 public:
  // Whether two lines of one form agree with the pairs before them.
  bool Add(const Lines& before, const Lines& after) {
    bool agree = true;
    for (size_t i = 0; i < std::min(before.size(), after.size()); ++i) {
      const auto known = partners_.find(before[i]);
      const bool is_taken = taken_.contains(after[i]);
      if (known == partners_.end() && !is_taken) {
        partners_[before[i]] = after[i];
        taken_.insert(after[i]);
      } else if (known != partners_.end() && is_taken) {
        agree &= known->second == after[i];
      }
    }
    return agree;
  }

 private:
  std::map<std::string, std::string> partners_;
  std::set<std::string> taken_;
};

}  // namespace

std::string WithoutNumbering(const std::string& line) {
  return Split(line).form;
}

Difference CompareGraphs(const Lines& before, const Lines& after) {
  const Difference nodes = Compare(Forms(before), Forms(after));
  Difference difference = nodes;
  Renumbering renumbering;
  for (size_t row = 0, column = 0; row < before.size(); ++row) {
    if (before[row].starts_with("func")) renumbering = {};
    if (std::ranges::binary_search(nodes.removed, row)) continue;
    while (std::ranges::binary_search(nodes.added, column)) ++column;
    if (!renumbering.Add(Split(before[row]).names,
                         Split(after[column]).names)) {
      difference.removed.push_back(row);
      difference.added.push_back(column);
    }
    ++column;
  }
  // Then the numbers are the difference, as when two weights trade places.
  if (difference.empty()) return Compare(before, after);
  std::ranges::sort(difference.removed);
  std::ranges::sort(difference.added);
  return difference;
}

}  // namespace ingot::cli
