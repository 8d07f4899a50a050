// The graph file that capture writes. See docs/ir.md.

#ifndef COMPILER_GRAPH_GRAPH_H_
#define COMPILER_GRAPH_GRAPH_H_

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/ir/ir.h"
#include "runtime/format/description.h"

namespace ingot::graph {

struct Tensor {
  format::WeightKind kind = format::WeightKind::kParameter;
  std::vector<std::string> names;
  std::string digest;  // Of a constant's bytes.
};

struct Input {
  std::string name;
  std::optional<int> dim;  // The symbol that its value is.
  std::optional<int64_t> equals;
};

struct Guard {
  ir::Size holds;
  std::string text;
};

struct Variant {
  int function = 0;
  std::string signature;
  std::vector<std::string> dims;
  // Named sizes that are fixed in this variant, or follow from its `dims`.
  std::map<std::string, ir::Size> implied_dims;
  std::vector<Input> inputs;
  std::vector<int32_t> written_inputs;
  std::vector<Guard> guards;
  // Inputs whose strides, and pairs whose identity, the trace depends on.
  std::vector<int32_t> contiguous_inputs;
  std::vector<std::array<int32_t, 2>> distinct_inputs;
  std::string structure;
  // Between the halves of a differentiated entry, one opaque tensor holds these
  // values. They are the last results of one function, and the last parameters
  // of the other.
  std::optional<std::vector<ir::Type>> gives_saved;
  std::vector<ir::Type> takes_saved;
};

struct Entry {
  std::string name;
  std::vector<Variant> variants;
  bool differentiate = false;  // See compiler/autodiff/entries.h.
};

struct Graph {
  ir::Module module;
  std::vector<Tensor> weights;
  std::vector<Tensor> states;
  std::vector<Entry> entries;
  format::Loading loading;
};

// The result is verified. Throws UserError if the file is malformed.
Graph ReadGraph(std::string_view json);

}  // namespace ingot::graph

#endif  // COMPILER_GRAPH_GRAPH_H_
