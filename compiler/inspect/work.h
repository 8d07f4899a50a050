// The least arithmetic and memory traffic that a step needs.

#ifndef COMPILER_INSPECT_WORK_H_
#define COMPILER_INSPECT_WORK_H_

#include <set>
#include <vector>

#include "compiler/ir/ir.h"

namespace ingot::inspect {

// Each term is a list of factors, whose product may be past what a Size holds.
using Terms = std::vector<std::vector<ir::Size>>;

// Of one run. Only products count as operations.
struct Work {
  Terms operations;
  Terms bytes;
};

// `nodes` are those that the step computes, and `written` their results that
// it stores. It is empty if they include a loop or a branch.
Work WorkOf(const ir::Function& function,
            const std::set<const ir::Node*>& nodes,
            const std::vector<ir::Value>& written);

}  // namespace ingot::inspect

#endif  // COMPILER_INSPECT_WORK_H_
