#include "runtime/internal/caller.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <string>
#include <type_traits>
#include <utility>

#include "runtime/format/weight_layout.h"

namespace ingot::internal {
namespace {

using format::Opcode;

Status CheckResults(const Results& results, size_t count) {
  if (results.count != count) {
    return {StatusCode::kInvalidArgument,
            "these inputs give " + std::to_string(count) + " outputs, not " +
                std::to_string(results.count)};
  }
  for (size_t i = 0; i < count; ++i) {
    AnyTensor* const* here = results.tensors + i;
    if (*here == nullptr || std::find(results.tensors, here, *here) != here) {
      return {StatusCode::kInvalidArgument,
              "output " + std::to_string(i) + " needs a tensor of its own"};
    }
  }
  return {};
}

}  // namespace

Caller::Caller(const LoadedProgram& program, std::unique_ptr<Executor> executor)
    : program_(program),
      executor_(std::move(executor)),
      machine_(program, *executor_),
      operators_(program.backend(), *executor_,
                 program.options().device == Device::kCpu),
      frame_(*executor_, /*first_slot=*/program.description().states.size()),
      gpu_frame_(*executor_, program.description().states.size()) {
  const bool on_cpu = program.options().device == Device::kCpu;
  for (const format::Entry& entry : program.description().entries) {
    EntryPlans plans{Dispatcher(entry), {}, InputsReadByHost(entry)};
    for (const format::Variant& variant : entry.variants) {
      machine_.MakeRoomFor(
          plans.variants.emplace_back(on_cpu ? variant.cpu : variant.cuda));
    }
    entries_.push_back(std::move(plans));
  }
  for (const format::Weight& state : program.description().states) {
    const int64_t bytes = format::StoredBytes(state);
    states_.push_back({state_bytes_, bytes, 0});
    state_bytes_ += bytes + (-bytes & (format::kAlignment - 1));
  }
}

void Caller::RefreshWeights() {
  if (!program_.IsCurrent(weights_.get())) weights_ = program_.weights();
}

Status Caller::ReadyWeightsFor(const Interpreter& plan) {
  RefreshWeights();
  return plan.needs_preparation() ? Prepare(program_, *weights_) : Status();
}

template <typename Work>
Status Caller::InTurn(const EntryChoice& entry, Work work) {
  if (entry.index >= entries_.size()) {
    return {StatusCode::kInvalidArgument,
            "the program has no entry number " + std::to_string(entry.index)};
  }
  const std::lock_guard<std::mutex> lock(mutex_);
  const Status status = work();
  if (status.ok()) return {};
  return status.WithContext(program_.description().entries[entry.index].name);
}

Status Caller::Call(const EntryChoice& entry, const AnyView* inputs,
                    size_t input_count, const Results& results) {
  return InTurn(entry,
                [&] { return CallEntry(entry, inputs, input_count, results); });
}

Status Caller::Enqueue(const EntryChoice& entry, const AnyView* inputs,
                       size_t input_count, const GpuCall& call,
                       size_t* variant) {
  return InTurn(entry, [&]() -> Status {
    INGOT_RETURN_IF_ERROR(executor_->BeginOn(call.stream));
    const Status status =
        EnqueueEntry(entry, inputs, input_count, call, variant);
    const Status ended = executor_->End();
    return status.ok() ? ended : status;
  });
}

Status Caller::EnqueueEntry(const EntryChoice& entry, const AnyView* inputs,
                            size_t input_count, const GpuCall& call,
                            size_t* variant) {
  EntryPlans& plans = entries_[entry.index];
  size_t chosen = 0;
  INGOT_RETURN_IF_ERROR(gpu_frame_.BindInputs(
      plans.dispatcher, plans.read_by_host, inputs, input_count));
  INGOT_RETURN_IF_ERROR(
      plans.dispatcher.Choose(entry, gpu_frame_.views(), input_count, &chosen));
  INGOT_RETURN_IF_ERROR(gpu_frame_.BindOutputs(
      program_.description().entries[entry.index].variants[chosen], call));
  INGOT_RETURN_IF_ERROR(ReadyWeightsFor(plans.variants[chosen]));
  if (variant != nullptr) *variant = chosen;
  return Execute(plans.variants[chosen], gpu_frame_.views(), gpu_frame_);
}

Status Caller::CallEntry(const EntryChoice& entry, const AnyView* inputs,
                         size_t input_count, const Results& results) {
  EntryPlans& plans = entries_[entry.index];
  size_t chosen = 0;
  INGOT_RETURN_IF_ERROR(
      frame_.BindInputs(plans.dispatcher, inputs, input_count));
  INGOT_RETURN_IF_ERROR(
      plans.dispatcher.Choose(entry, inputs, input_count, &chosen));
  const format::Variant& variant =
      program_.description().entries[entry.index].variants[chosen];
  const size_t count = variant.outputs.size() - variant.written_inputs.size();

  AnyTensor* const* tensors = results.tensors;
  if (results.vector != nullptr) {
    // It shrinks only after the call, since an input may view any element.
    if (results.vector->size() < count) results.vector->resize(count);
    result_pointers_.resize(count);
    for (size_t i = 0; i < count; ++i) {
      result_pointers_[i] = &(*results.vector)[i];
    }
    tensors = result_pointers_.data();
  } else {
    INGOT_RETURN_IF_ERROR(CheckResults(results, count));
  }
  INGOT_RETURN_IF_ERROR(frame_.BindOutputs(
      variant, tensors, AddressRange::Of(state_memory_.data(), state_bytes_)));

  INGOT_RETURN_IF_ERROR(ReadyWeightsFor(plans.variants[chosen]));
  Status status = machine_.OnDevice([&] {
    Interpreter& plan = plans.variants[chosen];
    return profile_ == nullptr ? Execute(plan, inputs, frame_)
                               : ExecuteTimed(plan, inputs);
  });
  operators_.Release();
  if (!status.ok()) {
    frame_.Abandon();
    return status;
  }
  frame_.Commit();
  if (results.vector != nullptr) results.vector->resize(count);
  if (results.variant != nullptr) *results.variant = chosen;
  return {};
}

template <typename AnyFrame>
Status Caller::Execute(Interpreter& plan, const AnyView* inputs,
                       AnyFrame& frame) {
  size_t next = 0;
  while (const format::Instruction* instruction = plan.Advance(inputs, &next)) {
    INGOT_RETURN_IF_ERROR(Perform(plan, *instruction, frame));
  }
  return frame.Finish();
}

template <typename AnyFrame>
Status Caller::Perform(Interpreter& plan,
                       const format::Instruction& instruction,
                       AnyFrame& frame) {
  const auto [opcode, a, b, c] = instruction;
  switch (opcode) {
    case Opcode::kInputAddress:
      return frame.InputAddress(static_cast<size_t>(b), &plan[a]);
    case Opcode::kStateAddress:
      plan[a] = states_[b].address;
      return {};
    case Opcode::kOutputAddress: {
      std::array<int64_t, Shape::kMaxRank> sizes;
      Shape shape;
      shape.Assign(sizes.data(), plan.ReadList(c, sizes.data()));
      return frame.OutputAddress(static_cast<size_t>(b), shape, &plan[a]);
    }
    case Opcode::kCallOperator:
    case Opcode::kResultSize:
    case Opcode::kTakeResult:
    case Opcode::kLateArena:
      return operators_.Perform(plan, instruction);
    case Opcode::kLoadOrAssertFlag:
      // A call on host tensors waits anyway, and can then survive a bad value.
      if (std::is_same_v<AnyFrame, GpuFrame> &&
          program_.options().device_asserts) {
        return machine_.Assert(plan, instruction);
      }
      [[fallthrough]];
    default:
      return machine_.Perform(plan, instruction, *weights_);
  }
}

Status Caller::ExecuteTimed(Interpreter& plan, const AnyView* inputs) {
  const auto now = [] {
    return std::chrono::nanoseconds(
               std::chrono::steady_clock::now().time_since_epoch())
        .count();
  };
  size_t next = 0;
  while (const format::Instruction* instruction = plan.Advance(inputs, &next)) {
    const int64_t start = now();
    INGOT_RETURN_IF_ERROR(Perform(plan, *instruction, frame_));
    INGOT_RETURN_IF_ERROR(executor_->Wait());
    profile_->push_back({next - 1, start, now()});
  }
  return frame_.Finish();
}

void Caller::ReleaseScratch() {
  const std::lock_guard<std::mutex> lock(mutex_);
  executor_->ReleaseArena();
}

void Caller::SetProfile(std::vector<TimedInstruction>* profile) {
  const std::lock_guard<std::mutex> lock(mutex_);
  profile_ = profile;
}

Status Caller::WriteState(size_t index, const std::byte* value) {
  StateTensor& state = states_[index];
  std::byte* host = state_memory_.data() + state.offset;
  std::copy_n(value, state.bytes, host);
  INGOT_RETURN_IF_ERROR(
      executor_->Mirror(index, host, state.bytes, &state.address));
  return executor_->Upload(state.address, host, state.bytes);
}

Status Caller::Reset() {
  const std::lock_guard<std::mutex> lock(mutex_);
  INGOT_RETURN_IF_ERROR(state_memory_.Reserve(state_bytes_));
  RefreshWeights();
  const size_t first = program_.description().weights.size();
  return machine_.OnDevice([&]() -> Status {
    for (size_t i = 0; i < states_.size(); ++i) {
      INGOT_RETURN_IF_ERROR(WriteState(i, weights_->stored[first + i].host));
    }
    return {};
  });
}

Result<AnyView> Caller::State(size_t index) {
  const std::lock_guard<std::mutex> lock(mutex_);
  const StateTensor& state = states_[index];
  std::byte* host = state_memory_.data() + state.offset;
  INGOT_RETURN_IF_ERROR(machine_.OnDevice(
      [&] { return executor_->Download(host, state.address, state.bytes); }));
  const format::Weight& type = program_.description().states[index];
  return AnyView(type.dtype, host, type.shape);
}

Status Caller::SetState(size_t index, const AnyView& value) {
  // By way of a copy, since `value` may be a view of this very state.
  Buffer converted;
  INGOT_RETURN_IF_ERROR(converted.Reserve(states_[index].bytes));
  INGOT_RETURN_IF_ERROR(format::StoreWeight(
      program_.description().states[index], value, converted.data()));
  const std::lock_guard<std::mutex> lock(mutex_);
  return machine_.OnDevice([&] { return WriteState(index, converted.data()); });
}

}  // namespace ingot::internal
