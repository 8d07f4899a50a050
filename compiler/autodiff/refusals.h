// Gradients that a backward pass would not give as eager does.

#ifndef COMPILER_AUTODIFF_REFUSALS_H_
#define COMPILER_AUTODIFF_REFUSALS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "compiler/graph/graph.h"

namespace ingot::autodiff {

struct Refusal {
  std::string reason;
  std::string remedy;
  std::string entry;
  int32_t origin = 0;  // Of the node at fault, or 0 if an argument is.
};

// A graph may be differentiated only if this finds nothing. It takes the graph
// as it was captured, with a name for each state that is read.
std::optional<Refusal> FindRefusal(graph::Graph graph);

}  // namespace ingot::autodiff

#endif  // COMPILER_AUTODIFF_REFUSALS_H_
