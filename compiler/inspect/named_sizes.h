// What the names of `--dim` mean in each variant.

#ifndef COMPILER_INSPECT_NAMED_SIZES_H_
#define COMPILER_INSPECT_NAMED_SIZES_H_

#include <cstdint>
#include <map>
#include <string>

#include "compiler/graph/graph.h"

namespace ingot::inspect {

// Values of named sizes.
using Dims = std::map<std::string, int64_t>;

// In terms of the variant's symbols. A fixed size of an input has the name that
// another variant of the entry gives to the same axis.
std::map<std::string, ir::Size> NamedSizes(const graph::Graph& graph,
                                           const graph::Entry& entry,
                                           const graph::Variant& variant);

// Throws UserError for a name that no entry has, or a value outside its ranges.
void CheckDims(const graph::Graph& graph, const Dims& dims);

// As in "B=8 T=120".
std::string ToString(const Dims& dims);

}  // namespace ingot::inspect

#endif  // COMPILER_INSPECT_NAMED_SIZES_H_
