// Joins all the steps of a loop with independent rows into one CPU kernel.

#ifndef COMPILER_LOWER_FUSED_LOOP_H_
#define COMPILER_LOWER_FUSED_LOOP_H_

#include <exception>
#include <string>
#include <vector>

#include "compiler/codegen/kernel.h"
#include "compiler/lower/steps.h"
#include "compiler/schedule/row_axes.h"

namespace ingot::lower {

// The loop turned out to need a step that the rows cannot take apart.
class RowsAreNeededTogether : public std::exception {};

// Its parts are launches that only Finish understands.
class FusedLoop {
 public:
  explicit FusedLoop(schedule::RowAxes axes) : axes_(std::move(axes)) {}

  // These throw RowsAreNeededTogether.
  Launch Map(const codegen::Graph& graph, ir::Value value,
             const codegen::View& target);
  Launch Product(const ir::Size& columns, const ir::Size& depth,
                 std::vector<codegen::Argument> operands,
                 const codegen::KernelBody& epilogue);

  Launch Finish(const Loop& loop, KernelTable& kernels) const;

 private:
  int AddPart(const std::string& name, const std::string& source);

  schedule::RowAxes axes_;
  KernelTable parts_;
  int launches_ = 0;
  ir::Size weights_;  // That one step multiplies by.
};

}  // namespace ingot::lower

#endif  // COMPILER_LOWER_FUSED_LOOP_H_
