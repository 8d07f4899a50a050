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

bool MayTakeLong(Opcode opcode) {
  return opcode == Opcode::kLaunch || opcode == Opcode::kJump ||
         opcode == Opcode::kCallOperator;
}

bool IsRandomState(const format::Weight& state) {
  return state.names.size() == 1 && state.names[0] == "ingot.seed" &&
         state.dtype == DType::kI64 && state.shape == std::vector<int64_t>{1};
}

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
      operators_(*executor_, program.options().device == Device::kCpu),
      frame_(*executor_, /*first_slot=*/program.description().states.size()),
      gpu_frame_(*executor_, program.description().states.size()),
      journal_(program.backend(), *executor_, states_,
               program.description().states.size()) {
  executor_->Obey(cancellation_);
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
  program_.AddUser(this);
}

Caller::~Caller() {
  program_.RemoveUser(this);
  // They may be reading memory that goes before the executor does.
  static_cast<void>(executor_->AwaitCalls());
}

void Caller::DropOldWeightsIfIdle() {
  const std::unique_lock<std::timed_mutex> lock(mutex_, std::try_to_lock);
  if (lock) DropOldWeights();
}

// A GPU may still be reading them, so there they last until the next call.
void Caller::DropOldWeights() {
  if (!program_.IsCurrent(weights_.get()) &&
      program_.options().device == Device::kCpu) {
    weights_ = nullptr;
  }
}

Status Caller::RefreshWeights() {
  if (program_.IsCurrent(weights_.get())) return {};
  INGOT_RETURN_IF_ERROR(executor_->AwaitCalls());
  weights_ = program_.weights();
  return {};
}

Status Caller::ReadyWeightsFor(const Interpreter& plan) {
  INGOT_RETURN_IF_ERROR(RefreshWeights());
  if (!weights_->is_paged_in.load(std::memory_order_relaxed))
    program_.PageIn(*weights_);
  return plan.needs_preparation() ? Prepare(program_, *weights_) : Status();
}

template <typename Work>
Status Caller::InTurn(const EntryChoice& entry, Work work) {
  if (entry.index >= entries_.size()) {
    return {StatusCode::kInvalidArgument,
            "the program has no entry number " + std::to_string(entry.index)};
  }
  Cancellation::Ticket ticket = cancellation_.Enter();
  Status status = mutex_.try_lock() ? Status() : AwaitTurn(ticket);
  if (status.ok()) {
    const Lock lock(mutex_, std::adopt_lock);
    cancellation_.Begin(ticket);
    status = cancellation_.Poll() ? cancellation_.Failure() : work();
    DropOldWeights();
  }
  if (status.ok()) return {};
  return status.WithContext(program_.description().entries[entry.index].name);
}

Status Caller::AwaitTurn(Cancellation::Ticket& ticket) {
  constexpr std::chrono::milliseconds kPatience{4};
  for (;;) {
    const Cancellation::Reason reason = cancellation_.Examine(ticket);
    if (reason != Cancellation::Reason::kNone) {
      return Cancellation::Failure(reason);
    }
    // Older ThreadSanitizers do not know the wait on the steady clock.
    if (mutex_.try_lock_until(std::chrono::system_clock::now() + kPatience)) {
      return {};
    }
  }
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
    if (executor_->IsCapturing()) is_captured_ = true;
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
  Status status = machine_.OnDevice(
      [&] { return Execute(plans.variants[chosen], inputs, frame_); });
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
  journal_.Clear();
  Status status = Follow(plan, inputs, frame);
  if (!status.ok()) INGOT_RETURN_IF_ERROR(journal_.Undo());
  return status;
}

template <typename AnyFrame>
Status Caller::Follow(Interpreter& plan, const AnyView* inputs,
                      AnyFrame& frame) {
  const bool is_timed = std::is_same_v<AnyFrame, Frame> && profile_ != nullptr;
  size_t next = 0;
  while (const format::Instruction* instruction = plan.Advance(inputs, &next)) {
    INGOT_RETURN_IF_ERROR(is_timed ? PerformTimed(plan, *instruction)
                                   : Perform(plan, *instruction, frame));
    // A launch that was cut short left its results unwritten, so nothing may
    // come between it and this.
    if (MayTakeLong(instruction->opcode) && cancellation_.Poll()) {
      return cancellation_.Failure();
    }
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
      if (plan.saves_state()) return {};
      return GuardUnsavedState(plan, static_cast<size_t>(b));
    case Opcode::kSaveState: {
      std::array<int64_t, format::kLongestStatePart> part;
      return journal_.SavePart(static_cast<size_t>(a), part.data(),
                               plan.ReadList(b, part.data()));
    }
    case Opcode::kCommitState:
      cancellation_.Commit();
      return {};
    case Opcode::kOutputAddress: {
      std::array<int64_t, Shape::kMaxRank> sizes;
      Shape shape;
      shape.Assign(sizes.data(), plan.ReadList(c, sizes.data()));
      return frame.OutputAddress(static_cast<size_t>(b), shape, &plan[a]);
    }
    case Opcode::kOutputIsInput:
      return frame.OutputIsInput(static_cast<size_t>(b), &plan[a]);
    case Opcode::kCallOperator:
    case Opcode::kResultSize:
    case Opcode::kTakeResult:
      return operators_.Perform(plan, instruction);
    case Opcode::kLoadOrAssertFlag:
    case Opcode::kFindOrAssertFlags:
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

Status Caller::PerformTimed(Interpreter& plan,
                            const format::Instruction& instruction) {
  const auto now = [] {
    return std::chrono::nanoseconds(
               std::chrono::steady_clock::now().time_since_epoch())
        .count();
  };
  const int64_t start = now();
  INGOT_RETURN_IF_ERROR(Perform(plan, instruction, frame_));
  INGOT_RETURN_IF_ERROR(executor_->Wait());
  const auto position =
      static_cast<size_t>(&instruction - plan.code().instructions.data());
  profile_->push_back({position, start, now()});
  return {};
}

// Any launch may write it. A copy is worth its cost only if the call might
// otherwise never end.
Status Caller::GuardUnsavedState(const Interpreter& plan, size_t index) {
  if (plan.may_never_end()) return journal_.SaveWhole(index);
  cancellation_.Commit();
  return {};
}

void Caller::ReleaseScratch() {
  const Lock lock(mutex_);
  executor_->ReleaseArena();
  if (program_.options().device == Device::kCpu) journal_.Release();
}

void Caller::SetProfile(std::vector<TimedInstruction>* profile) {
  const Lock lock(mutex_);
  profile_ = profile;
}

void Caller::PageInState() {
  constexpr int64_t kSmallestPage = 4096;
  const Lock lock(mutex_);
  volatile std::byte* const bytes = state_memory_.data();
  for (int64_t at = 0; at < state_bytes_; at += kSmallestPage) {
    const std::byte value = bytes[at];
    bytes[at] = value;
  }
}

Status Caller::WriteState(size_t index, const std::byte* value) {
  StateTensor& state = states_[index];
  std::byte* host = state_memory_.data() + state.offset;
  if (value == nullptr) {
    Mapping::Clear(host, static_cast<size_t>(state.bytes));
  } else {
    std::copy_n(value, state.bytes, host);
  }
  INGOT_RETURN_IF_ERROR(
      executor_->Mirror(index, host, state.bytes, &state.address));
  return executor_->Upload(state.address, host, state.bytes);
}

Status Caller::Reset() {
  const Lock lock(mutex_);
  if (state_memory_.data() == nullptr && !states_.empty()) {
    Result<Mapping> zeros = Mapping::OfZeros(static_cast<size_t>(state_bytes_));
    if (!zeros.ok()) return zeros.status();
    state_memory_ = std::move(*zeros);
  }
  INGOT_RETURN_IF_ERROR(RefreshWeights());
  const size_t first = program_.description().weights.size();
  first_values_.resize(states_.size());
  return machine_.OnDevice([&]() -> Status {
    for (size_t i = 0; i < states_.size(); ++i) {
      if (IsRandomState(program_.description().states[i])) continue;
      const StoredValue& value = weights_->stored[first + i];
      first_values_[i] = value.owner;
      INGOT_RETURN_IF_ERROR(
          WriteState(i, value.is_zero ? nullptr : value.host));
    }
    return {};
  });
}

Status Caller::SetRandomState(uint64_t counter) {
  const Lock lock(mutex_);
  for (size_t i = 0; i < states_.size(); ++i) {
    if (!IsRandomState(program_.description().states[i])) continue;
    return machine_.OnDevice([&] {
      return WriteState(i, reinterpret_cast<const std::byte*>(&counter));
    });
  }
  return {};
}

Result<AnyView> Caller::State(size_t index) {
  const Lock lock(mutex_);
  const StateTensor& state = states_[index];
  std::byte* host = state_memory_.data() + state.offset;
  INGOT_RETURN_IF_ERROR(machine_.OnDevice(
      [&] { return executor_->Download(host, state.address, state.bytes); }));
  const format::Weight& type = program_.description().states[index];
  return AnyView(type.dtype, host, type.shape);
}

Status Caller::CopyStates(const std::vector<size_t>& indices, Caller& other) {
  const Lock lock(mutex_);
  for (const size_t index : indices) {
    const auto& ours = first_values_[index];
    const auto& theirs = other.first_values_[index];
    if (ours.owner_before(theirs) || theirs.owner_before(ours)) continue;
    const StateTensor& state = states_[index];
    std::byte* host = state_memory_.data() + state.offset;
    INGOT_RETURN_IF_ERROR(machine_.OnDevice(
        [&] { return executor_->Download(host, state.address, state.bytes); }));
    INGOT_RETURN_IF_ERROR(
        other.machine_.OnDevice([&] { return other.WriteState(index, host); }));
  }
  return {};
}

Status Caller::SetState(size_t index, const AnyView& value) {
  // By way of a copy, since `value` may be a view of this very state.
  Buffer converted;
  INGOT_RETURN_IF_ERROR(converted.Reserve(states_[index].bytes));
  INGOT_RETURN_IF_ERROR(format::StoreWeight(
      program_.description().states[index], value, converted.data()));
  const Lock lock(mutex_);
  return machine_.OnDevice([&] { return WriteState(index, converted.data()); });
}

}  // namespace ingot::internal
