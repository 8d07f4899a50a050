// Splits a function into a forward half that saves values, and a backward half.

#ifndef COMPILER_AUTODIFF_DIFFERENTIATE_H_
#define COMPILER_AUTODIFF_DIFFERENTIATE_H_

#include <cstdint>
#include <vector>

#include "compiler/ir/ir.h"

namespace ingot::autodiff {

// A floating-point input or a trainable weight that some output depends on.
struct Source {
  bool is_weight = false;
  int number = 0;
  std::vector<int> outputs;
};

struct Halves {
  // Returns what the function did, and then the saved values.
  ir::Function forward;
  // Takes the function's inputs, a gradient for each of `seeded`, the saved
  // tensor, and the values inside that. Returns a gradient for each source.
  ir::Function backward;
  std::vector<ir::Type> saved;
  std::vector<int> seeded;  // The outputs that depend on a source.
  std::vector<Source> sources;
};

// The function has no calls, and reads each weight by one node. With invariants
// out of its loops, a weight's gradient is formed once. Written inputs are not
// sources.
Halves Differentiate(ir::Function function,
                     const std::vector<ir::Weight>& weights,
                     const std::vector<int32_t>& written_inputs);

}  // namespace ingot::autodiff

#endif  // COMPILER_AUTODIFF_DIFFERENTIATE_H_
