// What stands behind an Instance: its state, and the steps of a call.

#ifndef RUNTIME_INTERNAL_CALLER_H_
#define RUNTIME_INTERNAL_CALLER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/buffer.h"
#include "runtime/internal/backend.h"
#include "runtime/internal/dispatcher.h"
#include "runtime/internal/frame.h"
#include "runtime/internal/gpu_frame.h"
#include "runtime/internal/interpreter.h"
#include "runtime/internal/loaded_program.h"
#include "runtime/internal/machine.h"
#include "runtime/internal/operator_calls.h"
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
class Caller {
 public:
  Caller(const LoadedProgram& program, std::unique_ptr<Executor> executor);

  Status Call(const EntryChoice& entry, const AnyView* inputs,
              size_t input_count, const Results& results);
  Status Enqueue(const EntryChoice& entry, const AnyView* inputs,
                 size_t input_count, const GpuCall& call, size_t* variant);

  Status Reset();
  void ReleaseScratch();
  Result<AnyView> State(size_t index);
  Status SetState(size_t index, const AnyView& value);
  void SetProfile(std::vector<TimedInstruction>* profile);

 private:
  struct EntryPlans {
    Dispatcher dispatcher;
    std::vector<Interpreter> variants;
    std::vector<bool> read_by_host;
  };
  struct StateTensor {
    int64_t offset = 0;  // In `state_memory_`.
    int64_t bytes = 0;
    int64_t address = 0;
  };

  void RefreshWeights();
  Status ReadyWeightsFor(const Interpreter& plan);
  Status CallEntry(const EntryChoice& entry, const AnyView* inputs,
                   size_t input_count, const Results& results);
  Status EnqueueEntry(const EntryChoice& entry, const AnyView* inputs,
                      size_t input_count, const GpuCall& call, size_t* variant);
  // Checks the entry's number, takes the lock, and names the entry in errors.
  template <typename Work>
  Status InTurn(const EntryChoice& entry, Work work);
  template <typename AnyFrame>
  Status Execute(Interpreter& plan, const AnyView* inputs, AnyFrame& frame);
  template <typename AnyFrame>
  Status Perform(Interpreter& plan, const format::Instruction& instruction,
                 AnyFrame& frame);
  Status WriteState(size_t index, const std::byte* value);
  Status ExecuteTimed(Interpreter& plan, const AnyView* inputs);

  const LoadedProgram& program_;
  std::mutex mutex_;
  std::unique_ptr<Executor> executor_;
  Machine machine_;
  OperatorCalls operators_;
  Frame frame_;
  GpuFrame gpu_frame_;
  std::shared_ptr<const WeightSet> weights_;
  std::vector<EntryPlans> entries_;
  std::vector<StateTensor> states_;
  int64_t state_bytes_ = 0;
  Buffer state_memory_;
  std::vector<AnyTensor*> result_pointers_;
  std::vector<TimedInstruction>* profile_ = nullptr;
};

}  // namespace ingot::internal

#endif  // RUNTIME_INTERNAL_CALLER_H_
