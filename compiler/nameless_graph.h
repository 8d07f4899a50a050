// A graph file with placeholders for its names. The compiler sees only this, so
// that a cached program serves every graph that differs in names alone.

#ifndef COMPILER_NAMELESS_GRAPH_H_
#define COMPILER_NAMELESS_GRAPH_H_

#include <string>
#include <string_view>
#include <vector>

#include "compiler/graph/graph.h"
#include "runtime/format/description.h"

namespace ingot {

struct NamelessGraph {
  std::string file;
  // What each placeholder stands for: a text, or JSON in a `structure`.
  std::vector<std::string> names;
};

// ReadGraph must have accepted the file. A field that this does not know stays,
// so it can cause a miss but never a stale hit.
NamelessGraph RemoveNames(std::string_view graph_file);

// For a text that was made from `nameless.file`.
std::string WithNames(const NamelessGraph& nameless, std::string_view text);

// `description` was compiled from `nameless.file`, which came from `original`.
void RestoreNames(const NamelessGraph& nameless, const graph::Graph& original,
                  format::Description& description);

}  // namespace ingot

#endif  // COMPILER_NAMELESS_GRAPH_H_
