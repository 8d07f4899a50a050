// Joins all the steps of a loop with independent rows into one CPU kernel.

#ifndef COMPILER_CPU_FUSED_LOOP_H_
#define COMPILER_CPU_FUSED_LOOP_H_

#include <map>
#include <string>
#include <vector>

#include "compiler/codegen/kernel.h"
#include "compiler/lower/emitter.h"
#include "compiler/lower/steps.h"
#include "compiler/schedule/row_axes.h"

namespace ingot::cpu {

// Its parts are launches that only Finish understands.
class FusedLoop {
 public:
  explicit FusedLoop(schedule::RowAxes axes) : axes_(std::move(axes)) {}

  // These throw RowsAreNeededTogether.
  lower::Launch Map(const codegen::Graph& graph, ir::Value value,
                    const codegen::View& target);
  // `arguments` are those of StepProductArguments.
  lower::Launch Product(const ir::Size& weights,
                        std::vector<codegen::Argument> arguments,
                        const codegen::KernelBody& epilogue);

  // Gives each thread its own copy of a buffer, and returns the bytes of all.
  // Rows that were merely distinct would still be pulled to and fro by each
  // core's prefetcher.
  ir::Size MakePrivate(int buffer, const ir::Size& bytes);

  lower::Launch Finish(const lower::Steps& steps, const ir::Size& trips,
                       lower::KernelTable& kernels) const;

 private:
  int AddPart(const std::string& name, const std::string& source);

  schedule::RowAxes axes_;
  lower::KernelTable parts_;
  std::map<int, ir::Size> private_strides_;
  int launches_ = 0;
  ir::Size weights_;  // That one step multiplies by.
};

}  // namespace ingot::cpu

#endif  // COMPILER_CPU_FUSED_LOOP_H_
