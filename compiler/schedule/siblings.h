// Siblings are products of one left operand, such as a layer's queries, keys
// and values, or its gate and up projections. They can share a launch.

#ifndef COMPILER_SCHEDULE_SIBLINGS_H_
#define COMPILER_SCHEDULE_SIBLINGS_H_

#include "compiler/ir/ir.h"
#include "compiler/schedule/schedule.h"

namespace ingot::schedule {

// Moves each product to its first sibling, if all that it reads is ready there.
// Its epilogue may read an earlier sibling, but only at its own index. A left
// operand that nothing else reads is no longer stored. Needs the rest of the
// region's schedule.
void GroupSiblings(const ir::Function& function, const ir::Region& region,
                   Schedule& schedule);

}  // namespace ingot::schedule

#endif  // COMPILER_SCHEDULE_SIBLINGS_H_
