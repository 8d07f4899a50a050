#include "tools/cli/difference.h"

#include <algorithm>
#include <numeric>

namespace ingot::cli {
namespace {

constexpr int kMostEdits = 4096;

// After some count of edits: for each count of additions among them, how many
// lines of `before` a path can have passed.
using Frontier = std::vector<int>;

bool EndsWithAddition(const Frontier& last, int additions) {
  return additions == std::ssize(last) ||
         (additions > 0 && last[additions - 1] > last[additions]);
}

Difference TraceBack(const std::vector<Frontier>& frontiers, int additions) {
  Difference difference;
  for (int edits = static_cast<int>(frontiers.size()) - 1; edits-- > 0;) {
    const Frontier& last = frontiers[edits];
    if (EndsWithAddition(last, additions)) {
      --additions;
      difference.added.push_back(last[additions] + 2 * additions - edits);
    } else {
      difference.removed.push_back(last[additions]);
    }
  }
  std::ranges::reverse(difference.removed);
  std::ranges::reverse(difference.added);
  return difference;
}

Difference AllButTheEnds(const Lines& before, const Lines& after) {
  const auto [old_start, new_start] = std::ranges::mismatch(before, after);
  const auto [old_end, new_end] =
      std::mismatch(before.rbegin(), std::reverse_iterator(old_start),
                    after.rbegin(), std::reverse_iterator(new_start));
  Difference difference{std::vector<size_t>(old_end.base() - old_start),
                        std::vector<size_t>(new_end.base() - new_start)};
  for (auto* positions : {&difference.removed, &difference.added}) {
    std::iota(positions->begin(), positions->end(), old_start - before.begin());
  }
  return difference;
}

}  // namespace

// Myers's algorithm.
Difference Compare(const Lines& before, const Lines& after) {
  std::vector<Frontier> frontiers;
  for (int edits = 0; edits <= kMostEdits; ++edits) {
    frontiers.emplace_back();
    for (int additions = 0; additions <= edits; ++additions) {
      int row = 0;
      if (edits > 0) {
        const Frontier& last = frontiers[edits - 1];
        row = EndsWithAddition(last, additions) ? last[additions - 1]
                                                : last[additions] + 1;
      }
      int column = row + 2 * additions - edits;
      while (row < std::ssize(before) && column < std::ssize(after) &&
             before[row] == after[column]) {
        ++row;
        ++column;
      }
      frontiers.back().push_back(row);
      if (row == std::ssize(before) && column == std::ssize(after)) {
        return TraceBack(frontiers, additions);
      }
    }
  }
  return AllButTheEnds(before, after);
}

}  // namespace ingot::cli
