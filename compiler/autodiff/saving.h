// Chooses what a backward pass saves, and what it computes again.

#ifndef COMPILER_AUTODIFF_SAVING_H_
#define COMPILER_AUTODIFF_SAVING_H_

#include <vector>

#include "compiler/ir/ir.h"

namespace ingot::autodiff {

// `backward` reads values of `forward`. Returns the fewest bytes of them from
// which cheap nodes give the rest, and puts copies of those nodes, with the
// same results, into `backward`. It has the parameters that are `given` anyway.
//
// A value whose shape depends on the region's index is never saved.
std::vector<ir::Value> ChooseSaved(const ir::Function& function,
                                   const ir::Region& forward,
                                   const std::vector<ir::Value>& given,
                                   ir::Region& backward);

bool DependsOn(const ir::Shape& shape, const ir::Size& index);

}  // namespace ingot::autodiff

#endif  // COMPILER_AUTODIFF_SAVING_H_
