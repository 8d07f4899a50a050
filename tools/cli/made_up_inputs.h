// Inputs for timing a program, where the user gives only sizes.

#ifndef TOOLS_CLI_MADE_UP_INPUTS_H_
#define TOOLS_CLI_MADE_UP_INPUTS_H_

#include <string>

#include "compiler/graph/graph.h"
#include "compiler/inspect/named_sizes.h"
#include "tools/cli/calling.h"

namespace ingot::cli {

// For the first variant of the entry that takes these sizes. Throws UserError.
Tensors MakeUpInputs(const graph::Graph& graph, const std::string& name,
                     const inspect::Dims& dims);

}  // namespace ingot::cli

#endif  // TOOLS_CLI_MADE_UP_INPUTS_H_
