// The instructions that run an operator in LibTorch, and take its results.

#ifndef INGOT_RUNTIME_INTERNAL_OPERATOR_CALLS_H_
#define INGOT_RUNTIME_INTERNAL_OPERATOR_CALLS_H_

#include <cstdint>
#include <vector>

#include "runtime/buffer.h"
#include "runtime/format/plan.h"
#include "runtime/internal/backend.h"
#include "runtime/internal/interpreter.h"
#include "runtime/operator_library.h"
#include "runtime/status.h"

namespace ingot::internal {

// LibTorch works in host memory, so on another device operands are copied.
class OperatorCalls {
 public:
  OperatorCalls(Executor& executor, bool on_host)
      : executor_(executor), on_host_(on_host) {}
  OperatorCalls(const OperatorCalls&) = delete;
  OperatorCalls& operator=(const OperatorCalls&) = delete;
  ~OperatorCalls() { Release(); }

  // kCallOperator, kResultSize or kTakeResult.
  Status Perform(Interpreter& plan, const format::Instruction& instruction);

  // Frees the latest results. The device must have finished copying them.
  void Release() {
    if (holder_ != nullptr) holder_->release(&call_);
    holder_ = nullptr;
  }

 private:
  Status Call(const char* text);
  Status ReadOperands();
  Status Take(const Operand& result, int64_t address);
  Status Failure(StatusCode code, const std::string& message) const;

  Executor& executor_;
  const bool on_host_;
  std::vector<int64_t> list_;
  std::vector<Operand> operands_;
  std::vector<Buffer> copies_;
  OperatorCall call_{};
  const OperatorLibrary* holder_ = nullptr;  // Set while it holds results.
};

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_INTERNAL_OPERATOR_CALLS_H_
