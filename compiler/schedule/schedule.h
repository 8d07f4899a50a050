// Decides which values get memory. The rest are computed inside the kernels
// that read them.

#ifndef COMPILER_SCHEDULE_SCHEDULE_H_
#define COMPILER_SCHEDULE_SCHEDULE_H_

#include <optional>
#include <vector>

#include "compiler/ir/ir.h"

namespace ingot::schedule {

// All vectors are indexed by value. It points into the function.
struct Schedule {
  std::vector<const ir::Node*> definition;  // Null for parameters.
  std::vector<const ir::Region*> region;
  std::vector<bool> stored;
  // For a stored value, the matrix product whose epilogue computes it, if any.
  std::vector<const ir::Node*> product;
  // For such a value, those that are computed at its position: itself and any
  // siblings, or none if it is an earlier one's sibling, or an expansion.
  std::vector<std::vector<ir::Value>> runs_here;
  std::vector<bool> reads_sibling;
  // For a depthwise convolution, the end of the epilogue that makes its image,
  // if its kernel computes that too: see expansions.h.
  std::vector<std::optional<ir::Value>> expansion;
  // For a sum that is not stored, another that its loop can compute as well.
  std::vector<const ir::Node*> twin;
  // The last position in the value's region at which a kernel reads it, itself
  // or through values that are not stored.
  std::vector<int> last_read;
};

// As the Target's questions of the same names.
struct Preferences {
  bool widens_freely = false;
  bool groups_products = false;
};

Schedule MakeSchedule(const ir::Function& function,
                      const Preferences& preferences = {});

// Whether the innermost of a reduction's axes, of which it must have some, is
// strided, or is a short one of several. A loop over it vectorises badly.
bool HasStridedOrShortTerms(const ir::Function& function,
                            const ir::Node& reduction);

// How many terms a reduction has if it is written out term by term, else 0.
// That suits a small window: the loop over its results then vectorises.
int UnrolledTerms(const ir::Function& function, const ir::Node& node);

// The last axis whose size is not the literal 1, else 0.
int InnerAxis(const ir::Shape& shape);

}  // namespace ingot::schedule

#endif  // COMPILER_SCHEDULE_SCHEDULE_H_
