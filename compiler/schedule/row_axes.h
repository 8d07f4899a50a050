// Finds loops whose batch rows are independent.

#ifndef COMPILER_SCHEDULE_ROW_AXES_H_
#define COMPILER_SCHEDULE_ROW_AXES_H_

#include <optional>
#include <unordered_map>

#include "compiler/ir/ir.h"

namespace ingot::schedule {

struct RowAxes {
  ir::Size rows;
  // For values in the loop and those that it reads. A value that is missing is
  // needed whole by every row, and depends on nothing that the loop carries.
  std::unordered_map<ir::Value, int> axis;
};

// Finds an axis of each carried value such that row r of every result depends
// on row r of the carried values alone. Rows can then run through the whole
// loop without waiting for each other. Such a loop holds only fusible nodes,
// `concat`, `update`, products by a matrix that all rows share, and `loop`s and
// `if`s on sizes.
std::optional<RowAxes> FindRowAxes(const ir::Function& function,
                                   const ir::Node& loop);

}  // namespace ingot::schedule

#endif  // COMPILER_SCHEDULE_ROW_AXES_H_
