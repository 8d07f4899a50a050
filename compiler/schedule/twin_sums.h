#ifndef COMPILER_SCHEDULE_TWIN_SUMS_H_
#define COMPILER_SCHEDULE_TWIN_SUMS_H_

#include "compiler/ir/ir.h"
#include "compiler/schedule/schedule.h"

namespace ingot::schedule {

// Pairs the sum of a value with the sum of its squares, as a norm takes them,
// where neither is stored. Fills in `schedule.twin`.
void FindTwinSums(const ir::Region& region, Schedule& schedule);

}  // namespace ingot::schedule

#endif  // COMPILER_SCHEDULE_TWIN_SUMS_H_
