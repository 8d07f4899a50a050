// Shares scratch memory between buffers that are never live together.

#ifndef COMPILER_PLAN_MEMORY_PLAN_H_
#define COMPILER_PLAN_MEMORY_PLAN_H_

#include <map>
#include <set>
#include <vector>

#include "compiler/lower/steps.h"

namespace ingot::plan {

// The scratch memory of one stage.
struct MemoryPlan {
  // Each slot is as large as the largest of its sizes, in a given call.
  std::vector<std::set<ir::Size>> slots;
  std::map<int, int> slot_of_buffer;  // Only for those that need one.
  // Later stages that are never live together share one. The first has its own.
  int arena = 0;
};

// By stage. A buffer that was written before a loop lives until that loop ends.
std::vector<MemoryPlan> PlanMemory(const lower::Procedure& procedure);

}  // namespace ingot::plan

#endif  // COMPILER_PLAN_MEMORY_PLAN_H_
