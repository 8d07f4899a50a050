#include "runtime/format/validate.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include "runtime/format/blas_product.h"
#include "runtime/format/weight_layout.h"

namespace ingot::format {
namespace {

Status Invalid(const std::string& message) {
  return {StatusCode::kCorrupt, message};
}

template <typename T>
bool Indexes(int32_t index, const std::vector<T>& items) {
  return index >= 0 && static_cast<size_t>(index) < items.size();
}

bool IsBlasMode(int32_t dtype, int32_t in_tf32) {
  if (dtype == static_cast<int32_t>(DType::kF32)) {
    return in_tf32 == 0 || in_tf32 == 1;
  }
  return in_tf32 == 0 && (dtype == static_cast<int32_t>(DType::kF16) ||
                          dtype == static_cast<int32_t>(DType::kBF16));
}

enum class Role : uint8_t { kGuards, kCpu, kCuda };

class PlanChecker {
 public:
  // `variant` is null for a preparation's plan.
  PlanChecker(const Description& description, const Variant* variant,
              const Plan& plan, Role role)
      : description_(description),
        variant_(variant),
        plan_(plan),
        role_(role) {}

  Status Check() const {
    int arenas = 0;
    for (size_t i = 0; i < plan_.instructions.size(); ++i) {
      const Instruction& instruction = plan_.instructions[i];
      if (instruction.opcode == Opcode::kArena) ++arenas;
      const bool valid = IsValidAnywhere(instruction) ||
                         (role_ != Role::kGuards && IsValidWork(instruction));
      if (!valid || arenas > 1) {
        return Invalid("instruction " + std::to_string(i) + " (opcode " +
                       std::to_string(static_cast<int>(instruction.opcode)) +
                       ") is invalid");
      }
    }
    return {};
  }

 private:
  bool IsRegister(int32_t r) const { return Indexes(r, plan_.registers); }

  // A jump to the end returns.
  bool IsTarget(int32_t target) const {
    return target >= 0 &&
           static_cast<size_t>(target) <= plan_.instructions.size();
  }

  // The count of a valid list, or else -1.
  int64_t ListLength(int32_t list) const {
    if (!Indexes(list, plan_.lists)) return -1;
    const auto first = plan_.lists.begin() + list + 1;
    const int32_t count = first[-1];
    if (count < 0 || count > plan_.lists.end() - first) return -1;
    const bool valid = std::all_of(first, first + count,
                                   [&](auto r) { return IsRegister(r); });
    return valid ? count : -1;
  }

  bool IsInput(int32_t input) const {
    return variant_ != nullptr && Indexes(input, variant_->inputs);
  }

  bool IsDerived(int32_t buffer) const {
    const Preparation& preparation = role_ == Role::kCpu
                                         ? description_.prepare_cpu
                                         : description_.prepare_cuda;
    return buffer >= 0 && buffer < preparation.buffers;
  }

  bool IsOutput(int32_t output, int32_t shape) const {
    if (variant_ == nullptr) return IsDerived(output) && ListLength(shape) == 1;
    return Indexes(output, variant_->outputs) &&
           ListLength(shape) ==
               static_cast<int64_t>(variant_->outputs[output].shape.size());
  }

  bool IsWrittenInput(int32_t output) const {
    return variant_ != nullptr && Indexes(output, variant_->outputs) &&
           output + variant_->written_inputs.size() >= variant_->outputs.size();
  }

  bool IsStatePart(int32_t list) const {
    const int64_t length = ListLength(list);
    return length >= StatePart::kFields && length <= kLongestStatePart &&
           (length - StatePart::kFields) % StateAxis::kFields == 0;
  }

  bool IsScalarInput(int32_t input) const {
    if (!IsInput(input)) return false;
    const Port& port = variant_->inputs[input];
    return port.shape.empty() &&
           (port.dtype == DType::kI64 || port.dtype == DType::kBool);
  }

  bool IsValidAnywhere(const Instruction& instruction) const {
    const auto [opcode, a, b, c] = instruction;
    switch (opcode) {
      case Opcode::kReturn:
        return true;
      case Opcode::kAdd:
      case Opcode::kSub:
      case Opcode::kMul:
      case Opcode::kFloorDiv:
      case Opcode::kMod:
      case Opcode::kMin:
      case Opcode::kMax:
      case Opcode::kEq:
      case Opcode::kLt:
      case Opcode::kLe:
        return IsRegister(a) && IsRegister(b) && IsRegister(c);
      case Opcode::kMove:
        return IsRegister(a) && IsRegister(b);
      case Opcode::kJump:
        return IsTarget(a);
      case Opcode::kJumpIfZero:
        return IsTarget(a) && IsRegister(b);
      case Opcode::kGuard:
      case Opcode::kCheck:
        return IsRegister(a) && Indexes(b, plan_.messages) &&
               ListLength(c) >= 0;
      case Opcode::kInputSize:
        return IsRegister(a) && IsInput(b) &&
               Indexes(c, variant_->inputs[b].shape);
      case Opcode::kInputValue:
        return IsRegister(a) && IsScalarInput(b);
      case Opcode::kInputIsRowMajor:
        return IsRegister(a) && IsInput(b);
      case Opcode::kInputsAreOne:
        return IsRegister(a) && IsInput(b) && IsInput(c);
      default:
        return false;
    }
  }

  bool IsValidWork(const Instruction& instruction) const {
    const auto [opcode, a, b, c] = instruction;
    switch (opcode) {
      case Opcode::kInputAddress:
        return IsRegister(a) && IsInput(b);
      case Opcode::kWeightAddress:
        return IsRegister(a) && Indexes(b, description_.weights);
      case Opcode::kStateAddress:
        return variant_ != nullptr && IsRegister(a) &&
               Indexes(b, description_.states);
      case Opcode::kOutputAddress:
        return IsRegister(a) && IsOutput(b, c);
      case Opcode::kDerivedAddress:
        return variant_ != nullptr && IsRegister(a) && IsDerived(b);
      case Opcode::kArena:
      case Opcode::kLoadFlag:
      case Opcode::kLoadSize:
        return IsRegister(a) && IsRegister(b);
      case Opcode::kLoadOrAssertFlag:
        return role_ == Role::kCuda && IsRegister(a) && IsRegister(b) &&
               Indexes(c, description_.cuda_kernels);
      case Opcode::kFindOrAssertFlags:
        return role_ == Role::kCuda && IsRegister(a) && ListLength(b) == 2 &&
               Indexes(c, description_.cuda_kernels);
      case Opcode::kOutputIsInput:
        return role_ == Role::kCuda && IsRegister(a) && IsWrittenInput(b);
      case Opcode::kThreadCount:
        return IsRegister(a);
      case Opcode::kKernelAddress:
        return role_ == Role::kCpu && IsRegister(a) &&
               Indexes(b, description_.cpu_kernels);
      case Opcode::kLaunch:
        if (role_ == Role::kCpu) {
          return Indexes(a, description_.cpu_kernels) && ListLength(b) >= 0;
        }
        return Indexes(a, description_.cuda_kernels) &&
               ListLength(b) >= kCudaLaunchSettings;
      case Opcode::kBlasProduct:
        return role_ == Role::kCuda && IsBlasMode(a, c) &&
               (ListLength(b) == kBlasProductFields ||
                ListLength(b) == kFewestBlasProductFields);
      case Opcode::kCallOperator:
        return variant_ != nullptr && Indexes(a, plan_.messages) &&
               ListLength(c) > 0;
      case Opcode::kResultSize:
        return variant_ != nullptr && IsRegister(a) && b >= 0 && c >= 0;
      case Opcode::kTakeResult:
        return variant_ != nullptr && IsRegister(a) && b >= 0 &&
               ListLength(c) > 0;
      case Opcode::kLateArena:
        return variant_ != nullptr && IsRegister(a) && IsRegister(c);
      case Opcode::kGrowArena:
        return variant_ != nullptr && IsRegister(a) && ListLength(c) == 2;
      case Opcode::kSaveState:
        return role_ == Role::kCpu && variant_ != nullptr &&
               Indexes(a, description_.states) && IsStatePart(b);
      case Opcode::kCommitState:
        return variant_ != nullptr;
      case Opcode::kCopy:
        return IsRegister(a) && IsRegister(b) && IsRegister(c);
      default:
        return false;
    }
  }

  const Description& description_;
  const Variant* variant_;
  const Plan& plan_;
  Role role_;
};

Status CheckPorts(const Variant& variant) {
  for (const auto* ports : {&variant.inputs, &variant.outputs}) {
    for (const Port& port : *ports) {
      if (port.shape.size() > kMaxRank) return Invalid("a rank is over 16");
    }
  }
  if (variant.written_inputs.size() > variant.outputs.size()) {
    return Invalid("a written input has no output");
  }
  size_t output = variant.outputs.size() - variant.written_inputs.size();
  for (const int32_t input : variant.written_inputs) {
    if (!Indexes(input, variant.inputs) ||
        variant.inputs[input].dtype != variant.outputs[output++].dtype) {
      return Invalid("a written input does not match its output");
    }
  }
  return {};
}

Status CheckVariant(const Description& description, const Variant& variant) {
  const auto check = [&](const Plan& plan, Role role, const char* name) {
    return PlanChecker(description, &variant, plan, role)
        .Check()
        .WithContext(name);
  };
  INGOT_RETURN_IF_ERROR(CheckPorts(variant));
  INGOT_RETURN_IF_ERROR(check(variant.guards, Role::kGuards, "guard plan"));
  INGOT_RETURN_IF_ERROR(check(variant.cpu, Role::kCpu, "CPU plan"));
  return check(variant.cuda, Role::kCuda, "CUDA plan");
}

Status CheckPreparation(const Description& description,
                        const Preparation& preparation, Role role) {
  if (preparation.buffers < 0 || static_cast<size_t>(preparation.buffers) >
                                     preparation.plan.instructions.size()) {
    return Invalid("a preparation has more buffers than it makes");
  }
  return PlanChecker(description, nullptr, preparation.plan, role)
      .Check()
      .WithContext("preparation");
}

}  // namespace

Status Validate(const Description& description) {
  for (const Weight& state : description.states) {
    if (state.layout != Layout::kRowMajor) {
      return Invalid("a state is not row-major");
    }
  }
  if (!StoredOffsets(description)) {
    return Invalid("a weight has a bad layout, or sizes that overflow");
  }
  INGOT_RETURN_IF_ERROR(
      CheckPreparation(description, description.prepare_cpu, Role::kCpu));
  INGOT_RETURN_IF_ERROR(
      CheckPreparation(description, description.prepare_cuda, Role::kCuda));
  for (const Entry& entry : description.entries) {
    if (entry.variants.empty()) return Invalid(entry.name + " has no variant");
    for (const Variant& variant : entry.variants) {
      INGOT_RETURN_IF_ERROR(
          CheckVariant(description, variant).WithContext(entry.name));
    }
  }
  return {};
}

}  // namespace ingot::format
