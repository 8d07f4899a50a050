// Hashes of a graph, as 32 hexadecimal digits. Neither depends on names,
// source positions or the values of weights.

#ifndef COMPILER_GRAPH_HASHES_H_
#define COMPILER_GRAPH_HASHES_H_

#include <string>

#include "compiler/graph/graph.h"

namespace ingot::graph {

// Covers operators, types, constants, and which function each entry runs.
std::string GraphHash(const Graph& graph);

// Covers what each entry assumes of its inputs, in whatever order it is listed.
std::string GuardHash(const Graph& graph);

}  // namespace ingot::graph

#endif  // COMPILER_GRAPH_HASHES_H_
