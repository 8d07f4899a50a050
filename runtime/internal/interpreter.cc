#include "runtime/internal/interpreter.h"

#include <algorithm>
#include <string>

#include "runtime/format/little_endian.h"
#include "runtime/strided.h"

namespace ingot::internal {
namespace {

using format::Instruction;
using format::Opcode;

// As in Python. False on overflow or division by zero.
bool FloorDivide(int64_t a, int64_t b, int64_t* quotient) {
  if (b == 0 || (b == -1 && a == INT64_MIN)) return false;
  *quotient = a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
  return true;
}

bool Modulo(int64_t a, int64_t b, int64_t* remainder) {
  if (b == 0) return false;
  const int64_t truncated = b == -1 ? 0 : a % b;
  *remainder = truncated + (truncated != 0 && (a < 0) != (b < 0) ? b : 0);
  return true;
}

int64_t ScalarValue(const AnyView& input) {
  if (input.dtype == DType::kI64) {
    return format::LoadLittle<int64_t>(input.data);
  }
  return format::LoadLittle<uint8_t>(input.data) != 0 ? 1 : 0;
}

}  // namespace

const Instruction* Interpreter::Advance(const AnyView* inputs, size_t* next) {
  const Instruction* const first = plan_->instructions.data();
  const Instruction* const end = first + plan_->instructions.size();
  int64_t* const r = registers_.data();
  for (const Instruction* at = first + *next; at != end;) {
    const auto [opcode, a, b, c] = *at++;
    switch (opcode) {
      case Opcode::kReturn:
        return nullptr;
      case Opcode::kAdd:
        if (__builtin_add_overflow(r[b], r[c], &r[a])) break;
        continue;
      case Opcode::kSub:
        if (__builtin_sub_overflow(r[b], r[c], &r[a])) break;
        continue;
      case Opcode::kMul:
        if (__builtin_mul_overflow(r[b], r[c], &r[a])) break;
        continue;
      case Opcode::kFloorDiv:
        if (!FloorDivide(r[b], r[c], &r[a])) break;
        continue;
      case Opcode::kMod:
        if (!Modulo(r[b], r[c], &r[a])) break;
        continue;
      case Opcode::kMin:
        r[a] = std::min(r[b], r[c]);
        continue;
      case Opcode::kMax:
        r[a] = std::max(r[b], r[c]);
        continue;
      case Opcode::kEq:
        r[a] = static_cast<int64_t>(r[b] == r[c]);
        continue;
      case Opcode::kLt:
        r[a] = static_cast<int64_t>(r[b] < r[c]);
        continue;
      case Opcode::kLe:
        r[a] = static_cast<int64_t>(r[b] <= r[c]);
        continue;
      case Opcode::kMove:
        r[a] = r[b];
        continue;
      case Opcode::kJump:
        if (first + a < at) {
          *next = static_cast<size_t>(a);
          return at - 1;
        }
        at = first + a;
        continue;
      case Opcode::kJumpIfZero:
        if (r[b] == 0) at = first + a;
        continue;
      case Opcode::kGuard:
      case Opcode::kCheck:
        if (r[a] == 0) break;
        continue;
      case Opcode::kInputSize:
        r[a] = inputs[b].shape[static_cast<size_t>(c)];
        continue;
      case Opcode::kInputValue:
        r[a] = ScalarValue(inputs[b]);
        continue;
      case Opcode::kInputIsRowMajor:
        r[a] = IsRowMajor(inputs[b]) ? 1 : 0;
        continue;
      case Opcode::kInputsAreOne:
        r[a] = AreOneView(inputs[b], inputs[c]) ? 1 : 0;
        continue;
      default:
        break;
    }
    *next = static_cast<size_t>(at - first);
    return at - 1;
  }
  return nullptr;
}

Status Interpreter::Failure(const Instruction& instruction) const {
  const auto [opcode, a, b, c] = instruction;
  if (opcode != Opcode::kGuard && opcode != Opcode::kCheck) {
    const bool divides = opcode == Opcode::kFloorDiv || opcode == Opcode::kMod;
    return {StatusCode::kGuard, divides && registers_[c] == 0
                                    ? "these sizes lead to a division by zero"
                                    : "these sizes overflow 64 bits"};
  }
  std::string message = plan_->messages[b];
  size_t at = 0;
  for (int32_t i = 1; i <= plan_->lists[c]; ++i) {
    at = message.find("{}", at);
    if (at == std::string::npos) break;
    message.replace(at, 2, std::to_string(registers_[plan_->lists[c + i]]));
  }
  return {opcode == Opcode::kGuard ? StatusCode::kGuard : StatusCode::kCheck,
          message};
}

Interpreter::Interpreter(const format::Plan& plan)
    : plan_(&plan), registers_(plan.registers) {
  const std::vector<Instruction>& code = plan.instructions;
  for (size_t i = 0; i < code.size(); ++i) {
    const Opcode opcode = code[i].opcode;
    const auto target = static_cast<size_t>(code[i].a);
    if (opcode == Opcode::kDerivedAddress) needs_preparation_ = true;
    if (opcode == Opcode::kCommitState) saves_state_ = true;
    // A counted loop starts by comparing its index.
    if (opcode == Opcode::kJump && target <= i &&
        code[target].opcode != Opcode::kLt) {
      may_never_end_ = true;
    }
  }
}

size_t Interpreter::MostArguments() const {
  int32_t most = 0;
  for (const Instruction& instruction : plan_->instructions) {
    if (instruction.opcode != Opcode::kLaunch) continue;
    most = std::max(most, plan_->lists[instruction.b]);
  }
  return static_cast<size_t>(most);
}

}  // namespace ingot::internal
