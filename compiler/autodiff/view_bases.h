// Finds which of an iteration's values hold the same numbers, so that a loop
// stacks them once.

#ifndef COMPILER_AUTODIFF_VIEW_BASES_H_
#define COMPILER_AUTODIFF_VIEW_BASES_H_

#include <map>
#include <optional>
#include <set>

#include "compiler/ir/ir.h"

namespace ingot::autodiff {

// A value is a reshape of `base`, or with an axis, of that slice of it.
struct ViewOfBase {
  ir::Value base;
  std::optional<int> axis;
  ir::Size start;
  ir::Size count;
};

// Each base is one of `values`, and is its own base.
std::map<ir::Value, ViewOfBase> FindViews(const ir::Function& function,
                                          const ir::Region& iteration,
                                          const ir::Size& index,
                                          const std::set<ir::Value>& values);

}  // namespace ingot::autodiff

#endif  // COMPILER_AUTODIFF_VIEW_BASES_H_
