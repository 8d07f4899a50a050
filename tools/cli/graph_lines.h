// A graph as lines that two builds can be compared by.

#ifndef TOOLS_CLI_GRAPH_LINES_H_
#define TOOLS_CLI_GRAPH_LINES_H_

#include <string>
#include <string_view>
#include <vector>

namespace ingot::cli {

struct GraphLines {
  std::vector<std::string> lines;
  std::vector<std::string> places;  // For each line: "model.py:12", or empty.
};

// Calls are inlined, since an edit changes which runs of nodes capture shares.
// A weight stands just before its first use, so it moves with its layer.
GraphLines ListGraph(std::string_view graph_file, std::string_view source_map);

}  // namespace ingot::cli

#endif  // TOOLS_CLI_GRAPH_LINES_H_
