// Finds the products that a depthwise convolution computes for itself, a line
// of the image at a time, so that their results never reach memory.

#ifndef COMPILER_SCHEDULE_EXPANSIONS_H_
#define COMPILER_SCHEDULE_EXPANSIONS_H_

#include "compiler/schedule/schedule.h"

namespace ingot::schedule {

// The region's epilogues must have been found.
void FindExpansions(const ir::Function& function, const ir::Region& region,
                    Schedule& schedule);

}  // namespace ingot::schedule

#endif  // COMPILER_SCHEDULE_EXPANSIONS_H_
