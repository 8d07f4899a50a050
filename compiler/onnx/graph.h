// ONNX's graphs. Values are numbers here, and get names when they are encoded.

#ifndef COMPILER_ONNX_GRAPH_H_
#define COMPILER_ONNX_GRAPH_H_

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "runtime/dtype.h"

namespace ingot::onnx {

using Id = int32_t;
using Ids = std::vector<Id>;
inline constexpr Id kOmitted = -1;  // An optional input.

// A size, or else a name, or else unknown.
struct Dimension {
  int64_t size = -1;
  std::string name;

  friend bool operator==(const Dimension&, const Dimension&) = default;
};

struct Port {
  Id id = kOmitted;
  DType dtype = DType::kF32;
  std::vector<Dimension> shape;
};

struct Node;

struct Graph {
  std::string name;  // Inside a node, also the attribute that holds it.
  std::vector<Port> inputs;
  std::vector<Node> nodes;
  std::vector<Port> outputs;
};

struct Node {
  std::string op;
  Ids inputs;
  std::vector<std::string> attributes;  // Encoded.
  std::vector<Graph> graphs;
  Ids outputs;
  std::string name;
  bool calls_module = false;
  bool may_fail = false;  // So it stays, even if nothing reads it.
};

// Removes the nodes that nothing needs. Returns the values that are read.
std::set<Id> RemoveDeadNodes(Graph& graph);

}  // namespace ingot::onnx

#endif  // COMPILER_ONNX_GRAPH_H_
