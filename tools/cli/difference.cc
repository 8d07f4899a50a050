#include "tools/cli/difference.h"

#include <algorithm>
#include <cstdint>

namespace ingot::cli {

Difference Compare(const Lines& before, const Lines& after) {
  constexpr size_t kMostCells = size_t{1} << 26;
  const size_t start =
      std::ranges::mismatch(before, after).in1 - before.begin();
  size_t rows = before.size() - start;
  size_t columns = after.size() - start;
  const auto equal = [&](size_t row, size_t column) {
    return before[start + row] == after[start + column];
  };
  while (rows > 0 && columns > 0 && equal(rows - 1, columns - 1)) {
    --rows;
    --columns;
  }

  // Of the lines from a row and a column on; it stays 0 if it is not computed.
  const bool exact = rows * columns <= kMostCells;
  std::vector<uint16_t> lengths(exact ? rows * columns : 0);
  const auto common = [&](size_t row, size_t column) {
    const bool known = exact && row < rows && column < columns;
    return known ? lengths[row * columns + column] : 0;
  };
  for (size_t cell = lengths.size(); cell-- > 0;) {
    const size_t row = cell / columns;
    const size_t column = cell % columns;
    lengths[cell] = equal(row, column) ? common(row + 1, column + 1) + 1
                                       : std::max(common(row + 1, column),
                                                  common(row, column + 1));
  }

  Difference difference;
  for (size_t row = 0, column = 0; row < rows || column < columns;) {
    if (row < rows && column < columns && equal(row, column)) {
      ++row;
      ++column;
    } else if (column == columns ||
               (row < rows &&
                common(row + 1, column) >= common(row, column + 1))) {
      difference.removed.push_back(start + row++);
    } else {
      difference.added.push_back(start + column++);
    }
  }
  return difference;
}

}  // namespace ingot::cli
