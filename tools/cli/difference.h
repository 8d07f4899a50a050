// Compares two lists of lines.

#ifndef TOOLS_CLI_DIFFERENCE_H_
#define TOOLS_CLI_DIFFERENCE_H_

#include <cstddef>
#include <string>
#include <vector>

namespace ingot::cli {

using Lines = std::vector<std::string>;

// Positions in two lists.
struct Difference {
  std::vector<size_t> removed;
  std::vector<size_t> added;

  bool empty() const { return removed.empty() && added.empty(); }
};

// What a longest common subsequence leaves out. Where that is thousands of
// lines, everything between the first and the last difference.
Difference Compare(const Lines& before, const Lines& after);

}  // namespace ingot::cli

#endif  // TOOLS_CLI_DIFFERENCE_H_
