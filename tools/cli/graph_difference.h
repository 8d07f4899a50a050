// Compares two graphs' texts, apart from how they number things.

#ifndef TOOLS_CLI_GRAPH_DIFFERENCE_H_
#define TOOLS_CLI_GRAPH_DIFFERENCE_H_

#include <string>

#include "tools/cli/difference.h"

namespace ingot::cli {

// The line without the numbers of its values, symbols, weights and state, which
// one new node changes for all that follow.
std::string WithoutNumbering(const std::string& line);

// The nodes that only one graph has, and those that read other operands. A node
// is not listed just because it reads a new one.
Difference CompareGraphs(const Lines& before, const Lines& after);

}  // namespace ingot::cli

#endif  // TOOLS_CLI_GRAPH_DIFFERENCE_H_
