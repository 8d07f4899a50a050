// What stands behind an Instance: its state, and the steps of a call.

#ifndef INGOT_RUNTIME_INTERNAL_CALLER_H_
#define INGOT_RUNTIME_INTERNAL_CALLER_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/buffer.h"
#include "runtime/internal/backend.h"
#include "runtime/internal/cancellation.h"
#include "runtime/internal/dispatcher.h"
#include "runtime/internal/frame.h"
#include "runtime/internal/gpu_frame.h"
#include "runtime/internal/interpreter.h"
#include "runtime/internal/loaded_program.h"
#include "runtime/internal/machine.h"
#include "runtime/internal/operator_calls.h"
#include "runtime/internal/state_journal.h"
#include "runtime/mapping.h"
#include "runtime/status.h"
#include "runtime/tensor.h"
#include "runtime/timed_instruction.h"
#include "runtime/view.h"

namespace ingot::internal {

// Where a call puts its results: in a vector, or else in `count` tensors.
struct Results {
  std::vector<AnyTensor>* vector = nullptr;
  AnyTensor* const* tensors = nullptr;
  size_t count = 0;
  size_t* variant = nullptr;
};

// Public methods take turns. Reset must succeed before the others are used.
class Caller final : private WeightsUser {
 public:
  Caller(const LoadedProgram& program, std::unique_ptr<Executor> executor);
  ~Caller() override;

  // Unlike the rest, it does not wait for a turn.
  Cancellation& cancellation() { return cancellation_; }

  Status Call(const EntryChoice& entry, const AnyView* inputs,
              size_t input_count, const Results& results);
  Status Enqueue(const EntryChoice& entry, const AnyView* inputs,
                 size_t input_count, const GpuCall& call, size_t* variant);

  Status Reset();
  void ReleaseScratch();
  void PageInState();
  Result<AnyView> State(size_t index);
  Status SetState(size_t index, const AnyView& value);
  // Reset leaves this state alone. A program that draws nothing lacks it.
  Status SetRandomState(uint64_t counter);
  // To one that no other thread knows yet. It leaves out the states whose first
  // values differ between the two.
  Status CopyStates(const std::vector<size_t>& indices, Caller& other);
  void SetProfile(std::vector<TimedInstruction>* profile);

 private:
  struct EntryPlans {
    Dispatcher dispatcher;
    std::vector<Interpreter> variants;
    std::vector<bool> read_by_host;
  };
  using Lock = std::lock_guard<std::timed_mutex>;

  void DropOldWeightsIfIdle() override;
  void DropOldWeights();
  bool IsCaptured() const override { return is_captured_; }
  Status RefreshWeights();
  Status ReadyWeightsFor(const Interpreter& plan);
  Status CallEntry(const EntryChoice& entry, const AnyView* inputs,
                   size_t input_count, const Results& results);
  Status EnqueueEntry(const EntryChoice& entry, const AnyView* inputs,
                      size_t input_count, const GpuCall& call, size_t* variant);
  // Checks the entry's number, takes the lock, and names the entry in errors.
  template <typename Work>
  Status InTurn(const EntryChoice& entry, Work work);
  // Takes the lock, unless the call is cancelled first.
  Status AwaitTurn(Cancellation::Ticket& ticket);
  // After a failure, the state is as it was.
  template <typename AnyFrame>
  Status Execute(Interpreter& plan, const AnyView* inputs, AnyFrame& frame);
  template <typename AnyFrame>
  Status Follow(Interpreter& plan, const AnyView* inputs, AnyFrame& frame);
  template <typename AnyFrame>
  Status Perform(Interpreter& plan, const format::Instruction& instruction,
                 AnyFrame& frame);
  // Null stands for zeros.
  Status WriteState(size_t index, const std::byte* value);
  Status PerformTimed(Interpreter& plan,
                      const format::Instruction& instruction);
  Status GuardUnsavedState(const Interpreter& plan, size_t index);

  const LoadedProgram& program_;
  std::timed_mutex mutex_;
  std::unique_ptr<Executor> executor_;
  Machine machine_;
  OperatorCalls operators_;
  Frame frame_;
  GpuFrame gpu_frame_;
  std::shared_ptr<const WeightSet> weights_;
  std::vector<EntryPlans> entries_;
  std::vector<StateTensor> states_;
  // The owner of each state's first value, as of the last Reset.
  std::vector<std::weak_ptr<const void>> first_values_;
  int64_t state_bytes_ = 0;
  Mapping state_memory_;
  std::vector<AnyTensor*> result_pointers_;
  std::vector<TimedInstruction>* profile_ = nullptr;
  StateJournal journal_;
  Cancellation cancellation_;
  std::atomic<bool> is_captured_{false};
};

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_INTERNAL_CALLER_H_
