// Shares scratch memory between buffers that are never live together.

#ifndef COMPILER_PLAN_MEMORY_PLAN_H_
#define COMPILER_PLAN_MEMORY_PLAN_H_

#include <set>
#include <vector>

#include "compiler/lower/steps.h"

namespace ingot::plan {

// Positions in a walk of the steps, inclusive.
struct Lifetime {
  int first = -1;  // Negative if no step uses the buffer.
  int last = -1;
};

struct MemoryPlan {
  // Each slot is as large as the largest of its sizes, in a given call.
  std::vector<std::set<ir::Size>> slots;
  std::vector<int> slot_of_buffer;  // Negative if it needs none.
};

// A buffer that was written before a loop lives until that loop ends.
std::vector<Lifetime> FindLifetimes(const lower::Procedure& procedure);

// For the buffers whose sizes become known at `stage`.
MemoryPlan PlanMemory(const lower::Procedure& procedure, int stage = 0);

}  // namespace ingot::plan

#endif  // COMPILER_PLAN_MEMORY_PLAN_H_
