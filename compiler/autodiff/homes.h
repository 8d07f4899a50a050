// Finds which of a turn's values hold the same numbers, so that a loop stacks
// them once.

#ifndef COMPILER_AUTODIFF_HOMES_H_
#define COMPILER_AUTODIFF_HOMES_H_

#include <map>
#include <optional>
#include <set>

#include "compiler/ir/ir.h"

namespace ingot::autodiff {

// A value is a reshape of `whole`, or with an axis, of that slice of it.
struct Home {
  ir::Value whole;
  std::optional<int> axis;
  ir::Size start;
  ir::Size count;
};

// Each home is one of `values`, and is its own home.
std::map<ir::Value, Home> FindHomes(const ir::Function& function,
                                    const ir::Region& turn,
                                    const ir::Size& index,
                                    const std::set<ir::Value>& values);

}  // namespace ingot::autodiff

#endif  // COMPILER_AUTODIFF_HOMES_H_
