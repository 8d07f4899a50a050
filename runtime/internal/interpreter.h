// The plan machine. It trusts that its plan passed format::Validate.

#ifndef INGOT_RUNTIME_INTERNAL_INTERPRETER_H_
#define INGOT_RUNTIME_INTERNAL_INTERPRETER_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/format/plan.h"
#include "runtime/status.h"
#include "runtime/view.h"

namespace ingot::internal {

// A plan with one instance's registers.
class Interpreter {
 public:
  explicit Interpreter(const format::Plan& plan);

  // Runs from instruction `*next` for as long as instructions need only the
  // registers and the inputs' sizes and values. Returns null at the end of the
  // plan. Otherwise returns the instruction that stopped it, with `*next` after
  // it: a failure, work for the caller, or a jump back, which it has taken so
  // that the caller may end the loop. Never allocates.
  const format::Instruction* Advance(const AnyView* inputs, size_t* next);

  // The error of an instruction that failed in the latest Advance.
  Status Failure(const format::Instruction& instruction) const;

  const format::Plan& code() const { return *plan_; }
  bool needs_preparation() const { return needs_preparation_; }
  // Whether it says what it overwrites of the state, with kSaveState.
  bool saves_state() const { return saves_state_; }
  // Whether it has a loop that is not counted.
  bool may_never_end() const { return may_never_end_; }
  int64_t& operator[](int32_t index) { return registers_[index]; }

  // Copies the registers of a list to `values`, and returns their count.
  size_t ReadList(int32_t list, int64_t* values) const {
    const int32_t* items = &plan_->lists[list];
    const auto count = static_cast<size_t>(items[0]);
    for (size_t i = 0; i < count; ++i) values[i] = registers_[items[i + 1]];
    return count;
  }

  // The length of the longest list that the plan launches a kernel on.
  size_t MostArguments() const;

 private:
  const format::Plan* plan_;
  std::vector<int64_t> registers_;
  bool needs_preparation_ = false;
  bool saves_state_ = false;
  bool may_never_end_ = false;
};

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_INTERNAL_INTERPRETER_H_
