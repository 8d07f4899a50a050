// The instructions that a call and a preparation carry out alike.

#ifndef INGOT_RUNTIME_INTERNAL_MACHINE_H_
#define INGOT_RUNTIME_INTERNAL_MACHINE_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/format/plan.h"
#include "runtime/internal/backend.h"
#include "runtime/internal/interpreter.h"
#include "runtime/internal/loaded_program.h"
#include "runtime/status.h"

namespace ingot::internal {

class Machine {
 public:
  Machine(const LoadedProgram& program, Executor& executor)
      : program_(program), executor_(executor) {}

  // Must precede the plan's first run.
  void MakeRoomFor(const Interpreter& plan);

  // Takes what Interpreter::Advance returned, unless that is about an input, an
  // output or the state.
  Status Perform(Interpreter& plan, const format::Instruction& instruction,
                 const WeightSet& weights);

  // A kLoadOrAssertFlag or a kFindOrAssertFlags that does not wait.
  Status Assert(Interpreter& plan, const format::Instruction& instruction);

  // Runs `work`, which returns a Status, between the executor's Begin and End.
  template <typename Work>
  Status OnDevice(Work work) {
    INGOT_RETURN_IF_ERROR(executor_.Begin());
    Status status = work();
    Status ended = executor_.End();
    if (status.ok() && !ended.ok()) return ended;
    return status;
  }

 private:
  Status ReserveLate(int32_t arena, int64_t bytes, int64_t kept_bytes,
                     int64_t* address);
  Status FindFalseFlag(Interpreter& plan,
                       const format::Instruction& instruction);

  const LoadedProgram& program_;
  Executor& executor_;
  std::vector<int64_t> arguments_;
  std::vector<std::byte> flags_;
};

// Runs the program's preparation for these weights, unless it has run. Threads
// may call it at once.
Status Prepare(const LoadedProgram& program, const WeightSet& weights);

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_INTERNAL_MACHINE_H_
