#ifndef COMPILER_PLAN_CALL_PLAN_H_
#define COMPILER_PLAN_CALL_PLAN_H_

#include "compiler/graph/graph.h"
#include "compiler/lower/steps.h"
#include "runtime/format/plan.h"

namespace ingot::plan {

// The plan that runs `procedure`, for inputs that have passed the guards.
format::Plan MakeCallPlan(const graph::Variant& variant,
                          const ir::Function& function,
                          const lower::Procedure& procedure);

// The plan of the function that gives the `derived` values.
format::Preparation MakePreparation(lower::Procedure procedure);

}  // namespace ingot::plan

#endif  // COMPILER_PLAN_CALL_PLAN_H_
