// Which weights the user wants quantised.

#ifndef COMPILER_QUANTIZE_H_
#define COMPILER_QUANTIZE_H_

#include <string>
#include <vector>

#include "compiler/graph/graph.h"
#include "runtime/format/description.h"

namespace ingot {

struct QuantizeOptions {
  std::string form;  // "int8", "int4", "int8-dynamic", or empty for none.
  std::vector<std::string> exempt;  // Patterns of weights' or modules' names.
};

// Throws UserError if the options make no sense for any model.
format::Quantization ParseQuantization(const QuantizeOptions& options);

// Marks the weights that passes/quantize_weights.h may quantise. Throws
// UserError.
void RequestQuantization(const QuantizeOptions& options, graph::Graph& graph);

}  // namespace ingot

#endif  // COMPILER_QUANTIZE_H_
