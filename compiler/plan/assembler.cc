#include "compiler/plan/assembler.h"

namespace ingot::plan {
namespace {

using format::Opcode;
using ir::AtomKind;

const std::map<AtomKind, Opcode> kOpcodes = {
    {AtomKind::kFloorDiv, Opcode::kFloorDiv},
    {AtomKind::kMod, Opcode::kMod},
    {AtomKind::kMin, Opcode::kMin},
    {AtomKind::kMax, Opcode::kMax},
    {AtomKind::kEq, Opcode::kEq},
    {AtomKind::kLt, Opcode::kLt},
    {AtomKind::kLe, Opcode::kLe}};

}  // namespace

Register Assembler::NewRegister(Kind kind, int64_t value) {
  kinds_.push_back(kind);
  plan_.registers.push_back(value);
  return static_cast<Register>(kinds_.size() - 1);
}

Register Assembler::NewVariable() { return NewRegister(Kind::kBody); }

Register Assembler::Constant(int64_t value) {
  if (!constants_.contains(value)) {
    constants_[value] = NewRegister(Kind::kConstant, value);
  }
  return constants_[value];
}

Register Assembler::Fetch(Opcode opcode, int32_t b, int32_t c) {
  const auto [known, is_new] = known_.try_emplace({opcode, b, c});
  if (is_new) {
    known->second = NewRegister(Kind::kPrologue);
    AppendToPrologue({opcode, known->second, b, c});
  }
  return known->second;
}

Register Assembler::Compute(Opcode opcode, Register left, Register right) {
  if (opcode == Opcode::kAdd || opcode == Opcode::kMul) {
    const Register neutral = Constant(opcode == Opcode::kMul ? 1 : 0);
    if (left == neutral) return right;
    if (right == neutral) return left;
  }
  if (kinds_[left] != Kind::kBody && kinds_[right] != Kind::kBody) {
    return Fetch(opcode, left, right);
  }
  const auto [known, is_new] = known_.try_emplace({opcode, left, right});
  if (is_new) {
    known->second = NewVariable();
    known_in_body_.push_back(known->first);
    Append({opcode, known->second, left, right});
  }
  return known->second;
}

Register Assembler::EvaluateAtom(const ir::Atom& atom) {
  if (atom.is_variable()) {
    return atom.id == ir::kThreadCountId ? Fetch(Opcode::kThreadCount)
                                         : variables_.at(atom.id);
  }
  const Register left = Evaluate(atom.left);
  Register right = Evaluate(atom.right);
  const bool divides =
      atom.kind == AtomKind::kFloorDiv || atom.kind == AtomKind::kMod;
  if (divides && ir::RangeOf(atom.right).low == 0) {
    right = Compute(Opcode::kMax, right, Constant(1));
  }
  return Compute(kOpcodes.at(atom.kind), left, right);
}

Register Assembler::Evaluate(const ir::Size& size) {
  Register sum = Constant(size.constant());
  for (const ir::Term& term : size.terms()) {
    Register product = Constant(term.coefficient);
    for (const ir::AtomPtr& atom : term.factors) {
      product = Compute(Opcode::kMul, product, EvaluateAtom(*atom));
    }
    sum = Compute(Opcode::kAdd, sum, product);
  }
  return sum;
}

void Assembler::Bind(const ir::Size& variable, Register value) {
  variables_[variable.AsAtom()->id] = value;
}

int32_t Assembler::List(const std::vector<Register>& registers) {
  const auto start = static_cast<int32_t>(plan_.lists.size());
  plan_.lists.push_back(static_cast<int32_t>(registers.size()));
  plan_.lists.insert(plan_.lists.end(), registers.begin(), registers.end());
  return start;
}

int32_t Assembler::Message(const std::string& text) {
  plan_.messages.push_back(text);
  return static_cast<int32_t>(plan_.messages.size() - 1);
}

void Assembler::AppendToPrologue(format::Instruction instruction) {
  plan_.instructions.push_back(instruction);
}

int32_t Assembler::Append(format::Instruction instruction) {
  body_.push_back(instruction);
  return position() - 1;
}

void Assembler::Conditionally(const std::function<void()>& write) {
  const size_t outer_count = known_in_body_.size();
  write();
  for (; known_in_body_.size() > outer_count; known_in_body_.pop_back()) {
    known_.erase(known_in_body_.back());
  }
}

format::Plan Assembler::Finish() {
  Append({Opcode::kReturn});
  const auto prologue_length = static_cast<int32_t>(plan_.instructions.size());
  for (format::Instruction instruction : body_) {
    if (instruction.opcode == Opcode::kJump ||
        instruction.opcode == Opcode::kJumpIfZero) {
      instruction.a += prologue_length;
    }
    plan_.instructions.push_back(instruction);
  }
  return std::move(plan_);
}

std::string Verbatim(std::string text) {
  for (size_t at = 0; (at = text.find("{}", at)) != std::string::npos;) {
    text.insert(++at, " ");
  }
  return text;
}

}  // namespace ingot::plan
