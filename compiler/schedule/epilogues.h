#ifndef COMPILER_SCHEDULE_EPILOGUES_H_
#define COMPILER_SCHEDULE_EPILOGUES_H_

#include <vector>

#include "compiler/schedule/schedule.h"

namespace ingot::schedule {

// Gives each product in `region` the longest run of elementwise nodes
// that nothing else reads into. Sets `product` and `stored` for the run's end,
// and `in_epilogue` for the values before it.
void FindEpilogues(const ir::Function& function, const ir::Region& region,
                   const Preferences& preferences, Schedule& schedule,
                   std::vector<bool>& in_epilogue);

}  // namespace ingot::schedule

#endif  // COMPILER_SCHEDULE_EPILOGUES_H_
