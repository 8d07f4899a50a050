#include "runtime/program.h"

#include <optional>
#include <string_view>
#include <utility>

#include "runtime/format/weight_layout.h"
#include "runtime/format/weight_match.h"
#include "runtime/internal/caller.h"
#include "runtime/internal/loaded_program.h"

namespace ingot {
namespace {

Result<size_t> FindState(const format::Description& description,
                         std::string_view name) {
  const std::optional<size_t> index = FindStoredTensor(description, name);
  if (index && *index >= description.weights.size()) {
    return *index - description.weights.size();
  }
  return Status(StatusCode::kInvalidArgument,
                "the program has no state named '" + std::string(name) + "'");
}

}  // namespace

Program::Program(std::shared_ptr<internal::LoadedProgram> loaded)
    : loaded_(std::move(loaded)) {}

Result<Program> Program::LoadWithoutCuda(const format::LinkedProgram& linked,
                                         const Options& options) {
  auto loaded = std::make_shared<internal::LoadedProgram>(nullptr);
  INGOT_RETURN_IF_ERROR(loaded->Load(linked, options));
  return Program(std::move(loaded));
}

Result<Instance> Program::NewInstance() const {
  auto executor = loaded_->backend().NewExecutor();
  if (!executor.ok()) return executor.status();
  auto caller =
      std::make_unique<internal::Caller>(*loaded_, std::move(*executor));
  INGOT_RETURN_IF_ERROR(caller->Reset());
  Instance instance(*this, std::move(caller));
  // Counting down keeps clear of the small seeds that people choose.
  INGOT_RETURN_IF_ERROR(instance.Seed(0 - loaded_->NumberInstance()));
  return instance;
}

Result<size_t> Program::FindEntry(StringRef entry_name) const {
  const auto name = entry_name.As<std::string_view>();
  const std::vector<format::Entry>& entries = description().entries;
  for (size_t index = 0; index < entries.size(); ++index) {
    if (entries[index].name == name) return index;
  }
  std::string message = "the program has no entry '" + std::string(name) + "'";
  for (const format::Entry& entry : entries) {
    message += (&entry == entries.data() ? "; it has " : ", ") + entry.name;
  }
  return Status(StatusCode::kInvalidArgument, message);
}

Status Program::ReplaceWeights(const std::vector<NamedView>& weights,
                               WeightMatch match) const {
  INGOT_RETURN_IF_ERROR(format::CheckReplaceable(description(), match));
  const auto values = format::MatchWeights(description(), weights, match);
  if (!values.ok()) return values.status();
  return loaded_->ReplaceWeights(*values);
}

Status Program::ShareWeights(const std::vector<SharedWeight>& weights) const {
  std::vector<internal::StoredValue> values(StoredCount(description()));
  for (const auto& [name, value] : weights) {
    const std::optional<size_t> index = FindStoredTensor(description(), name);
    if (!index || !StoredTensor(description(), *index).trainable) {
      return {StatusCode::kInvalidArgument,
              "the program has no trainable weight named '" + name + "'"};
    }
    const format::Weight& weight = StoredTensor(description(), *index);
    if (value == nullptr || value->dtype() != weight.dtype ||
        weight.layout != format::Layout::kRowMajor) {
      return {StatusCode::kInvalidArgument,
              "'" + name + "' needs a tensor of its own type"};
    }
    INGOT_RETURN_IF_ERROR(CheckWeightValue(weight, name, value->view()));
    if (value->byte_size() > 0) values[*index] = {value->bytes(), value, {}};
  }
  return loaded_->Install(std::move(values));
}

Status Program::ShareGpuWeights(const std::vector<NamedView>& weights) const {
  std::vector<internal::StoredValue> values(StoredCount(description()));
  for (const auto& [name, view] : weights) {
    const std::optional<size_t> index = FindStoredTensor(description(), name);
    if (!index || !loaded_->CanReadOnGpu(*index)) {
      return {StatusCode::kInvalidArgument,
              "the program has no trainable weight named '" + name +
                  "' that it can read in place on a GPU"};
    }
    const format::Weight& weight = StoredTensor(description(), *index);
    const int64_t address = internal::AddressOf(view.data);
    if (format::StoredBytes(weight) == 0) continue;
    if (view.dtype != weight.dtype || view.shape != Shape(weight.shape) ||
        !internal::IsRowMajor(view) || address == 0 || address % 16 != 0) {
      return {StatusCode::kInvalidArgument,
              "'" + name +
                  "' needs row-major memory of its own type and shape, aligned "
                  "to 16 bytes"};
    }
    values[*index].placement.address = address;
  }
  return loaded_->Install(std::move(values));
}

Result<AnyTensor> Program::ReadWeight(StringRef weight_name) const {
  const auto name = weight_name.As<std::string_view>();
  const std::optional<size_t> index = FindStoredTensor(description(), name);
  if (!index) {
    return Status(
        StatusCode::kInvalidArgument,
        "the program has no weight named '" + std::string(name) + "'");
  }
  const format::Weight& weight = StoredTensor(description(), *index);
  AnyTensor tensor;
  INGOT_RETURN_IF_ERROR(tensor.Resize(weight.dtype, weight.shape));
  const internal::StoredValue value = loaded_->weights()->stored[*index];
  if (value.is_callers()) {
    return Status(StatusCode::kInvalidArgument,
                  "'" + std::string(name) + "' is in the caller's GPU memory");
  }
  RestoreWeight(weight, value.host, tensor.bytes());
  return tensor;
}

Status Program::VerifyWeights() const { return loaded_->VerifyWeights(); }

uint64_t Program::weights_version() const { return loaded_->weights_version(); }

const Options& Program::options() const { return loaded_->options(); }

const format::Description& Program::description() const {
  return loaded_->description();
}

Instance::Instance(Program program, std::unique_ptr<internal::Caller> caller)
    : program_(std::move(program)), caller_(std::move(caller)) {}

Instance::Instance(Instance&& other) noexcept = default;
Instance::~Instance() = default;

Instance& Instance::operator=(Instance&& other) noexcept {
  if (this == &other) return *this;
  // The old caller must go before the program that it uses.
  caller_ = std::move(other.caller_);
  program_ = std::move(other.program_);
  return *this;
}

Result<std::vector<AnyTensor>> Instance::Call(
    StringRef entry, const std::vector<AnyView>& inputs) {
  const Result<size_t> index = program_.FindEntry(entry);
  if (!index.ok()) return index.status();
  std::vector<AnyTensor> outputs;
  INGOT_RETURN_IF_ERROR(Call(*index, inputs.data(), inputs.size(), &outputs));
  return outputs;
}

Status Instance::Call(const EntryChoice& entry, const AnyView* inputs,
                      size_t input_count, std::vector<AnyTensor>* outputs,
                      size_t* variant) {
  return caller_->Call(entry, inputs, input_count,
                       {outputs, nullptr, 0, variant});
}

Status Instance::Call(const EntryChoice& entry, const AnyView* inputs,
                      size_t input_count, AnyTensor* const* outputs,
                      size_t output_count) {
  return caller_->Call(entry, inputs, input_count,
                       {nullptr, outputs, output_count, nullptr});
}

Status Instance::Enqueue(const EntryChoice& entry, const AnyView* inputs,
                         size_t input_count, const GpuCall& call,
                         size_t* variant) {
  return caller_->Enqueue(entry, inputs, input_count, call, variant);
}

void Instance::SetProfile(std::vector<TimedInstruction>* profile) {
  caller_->SetProfile(profile);
}

void Instance::Cancel() { caller_->cancellation().Cancel(); }

void Instance::SetDeadline(std::chrono::steady_clock::time_point deadline) {
  caller_->cancellation().SetDeadline(deadline);
}

void Instance::SetTimeout(std::chrono::steady_clock::duration timeout) {
  caller_->cancellation().SetTimeout(timeout);
}

void Instance::SetInterruptCheck(bool (*check)(void* data), void* data) {
  caller_->cancellation().SetInterruptCheck(check, data);
}

Result<Instance> Instance::NewInstance(
    const std::vector<StringRef>& copied) const {
  std::vector<size_t> indices;
  for (const StringRef name : copied) {
    const Result<size_t> index =
        FindState(program_.description(), name.As<std::string_view>());
    if (!index.ok()) return index.status();
    indices.push_back(*index);
  }
  Result<Instance> other = program_.NewInstance();
  if (!other.ok() || indices.empty()) return other;
  INGOT_RETURN_IF_ERROR(caller_->CopyStates(indices, *other->caller_));
  return other;
}

Status Instance::Reset() { return caller_->Reset(); }

Status Instance::Seed(uint64_t seed) {
  // Each draw adds 1 to the state, so near seeds must start far apart.
  return caller_->SetRandomState(seed * 0xD1342543DE82EF95U);
}

void Instance::PageInState() { caller_->PageInState(); }

void Instance::ReleaseScratch() { caller_->ReleaseScratch(); }

Result<AnyView> Instance::State(StringRef name) {
  const Result<size_t> index =
      FindState(program_.description(), name.As<std::string_view>());
  if (!index.ok()) return index.status();
  return caller_->State(*index);
}

Status Instance::SetState(StringRef name, const AnyView& value) {
  const format::Description& description = program_.description();
  const Result<size_t> index =
      FindState(description, name.As<std::string_view>());
  if (!index.ok()) return index.status();
  INGOT_RETURN_IF_ERROR(CheckWeightValue(description.states[*index],
                                         name.As<std::string>(), value));
  return caller_->SetState(*index, value);
}

}  // namespace ingot
