#include "tests/gpu/emulator/decoder.h"

#include <algorithm>
#include <cstring>
#include <ranges>
#include <utility>

#include "tests/gpu/emulator/fault.h"

namespace ingot::emulator {
namespace {

constexpr uint64_t kMostStaticSharedBytes = 48 * 1024;
constexpr size_t kDeepestScope = 64;

// Returns the offset of `variable`, placed at `end`.
uint64_t Place(const Variable& variable, uint64_t& end) {
  const uint64_t start = end + (-end & (variable.alignment - 1));
  end = start + variable.count * variable.element_bytes;
  return start;
}

// `number` is where the call's first argument is, in local memory.
void FailAssertion(const Instruction& instruction, Warp& warp, Mask lanes) {
  ForEachLane(lanes, [&](int lane) {
    uint64_t text = 0;
    std::memcpy(&text, warp.local[lane].At(instruction.number, sizeof(text)),
                sizeof(text));
    std::string message = "Assertion `";
    while (const auto c = std::to_integer<char>(*warp.global->At(text++, 1)))
      message += c;
    throw Fault{CUDA_ERROR_ASSERT, message + "` failed"};
  });
}

}  // namespace

Opcode::Opcode(std::string_view text) {
  for (const auto part : std::views::split(text, '.')) {
    modifiers_.emplace_back(part.begin(), part.end());
  }
  name_ = modifiers_.front();
  modifiers_.erase(modifiers_.begin());
}

bool Opcode::Take(std::string_view modifier) {
  const auto found = std::ranges::find(modifiers_, modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

bool Opcode::TakeAll(std::initializer_list<std::string_view> modifiers) {
  return std::ranges::all_of(modifiers,
                             [&](std::string_view each) { return Take(each); });
}

int Opcode::TakeOneOf(std::initializer_list<std::string_view> choices) {
  for (const std::string_view& choice : choices) {
    if (Take(choice)) return static_cast<int>(&choice - choices.begin());
  }
  return -1;
}

std::string Opcode::TakeType() {
  const auto found = std::ranges::find_if(modifiers_, TypeBytes);
  std::string type = found == modifiers_.end() ? "" : *found;
  Take(type);
  return type;
}

Kernel Decoder::Decode(const Function& entry) && {
  Scope& outermost = scopes_.emplace_back();
  for (const std::string name : kLaunchRegisters) {
    for (const char* axis : {".x", ".y", ".z"}) {
      outermost.symbols[name + axis].operand = NewRegister(false);
    }
  }
  outermost.symbols["%carry"].operand = NewRegister(false);
  for (const Variable& variable : syntax_.variables) Declare(variable);
  for (const Variable& parameter : entry.parameters) {
    const uint64_t offset = Place(parameter, kernel_.parameter_bytes);
    outermost.symbols[parameter.name] = {Space::kParameter, offset};
    kernel_.parameter_offsets.push_back(offset);
    kernel_.parameter_sizes.push_back(kernel_.parameter_bytes - offset);
  }
  kernel_.max_threads = entry.max_threads;
  DecodeBody(entry);
  kernel_.code.push_back({.flow = Flow::kExit});
  if (kernel_.static_shared_bytes > kMostStaticSharedBytes) {
    BadPtx("more than 48 KiB of static shared memory");
  }
  const auto is_dynamic = [](const Variable& v) { return v.count == 0; };
  if (kernel_.static_shared_bytes > 0 &&
      std::ranges::any_of(syntax_.variables, is_dynamic)) {
    BadPtx("static and dynamic shared memory together are not emulated");
  }
  return std::move(kernel_);
}

Operand Decoder::NewRegister(bool is_wide) {
  const Operand operand{.offset = kernel_.register_bytes, .is_wide = is_wide};
  kernel_.register_bytes += kLanes * (is_wide ? 8 : 4);
  return operand;
}

void Decoder::Declare(const Variable& variable) {
  if (variable.is_family) {
    scopes_.back().families[variable.name] = &variable;
    return;
  }
  Symbol& symbol = scopes_.back().symbols[variable.name];
  if (variable.space == "reg") {
    symbol.operand = NewRegister(variable.element_bytes == 8);
  } else if (variable.space == "shared") {
    symbol = {Space::kShared, Place(variable, kernel_.static_shared_bytes)};
  } else if (variable.space == "local" || variable.space == "param") {
    symbol = {Space::kLocal, Place(variable, kernel_.local_bytes)};
  } else if (variable.space == "global" || variable.space == "const") {
    const uint64_t size = variable.element_bytes;
    symbol = {Space::kGlobal, memory_.Allocate(variable.count * size)};
    kernel_.allocations.push_back(symbol.address);
    for (uint64_t i = 0; i < variable.count; ++i) {
      const uint64_t value =
          i < variable.values.size() ? variable.values[i] : 0;
      std::memcpy(memory_.At(symbol.address + i * size, size), &value, size);
    }
  } else {
    BadPtx("unknown space ." + variable.space);
  }
}

Decoder::Symbol& Decoder::Find(const std::string& name) {
  const std::string family =
      name.substr(0, name.find_last_not_of("0123456789") + 1);
  for (Scope& scope : std::views::reverse(scopes_)) {
    if (scope.symbols.contains(name)) return scope.symbols[name];
    if (scope.families.contains(family)) {
      const bool is_wide = scope.families[family]->element_bytes == 8;
      return scope.symbols[name] = {.operand = NewRegister(is_wide)};
    }
  }
  BadPtx("unknown name " + name);
}

std::optional<Space> Decoder::SpaceOf(const Term& term) {
  return term.name.empty() ? std::nullopt : Find(term.name).space;
}

Operand Decoder::Bind(const Term& term, bool is_wide) {
  if (term.is_list) BadPtx("a list where one operand should be");
  if (term.name == "_") return NewRegister(is_wide);
  if (!term.name.empty() && !SpaceOf(term)) return Find(term.name).operand;
  const uint64_t value =
      term.name.empty() ? term.number : Find(term.name).address;
  const auto [entry, is_new] = constants_.try_emplace({value, is_wide});
  if (is_new) {
    entry->second = {static_cast<uint32_t>(kernel_.constants.size()), true,
                     is_wide};
    const auto* bytes = reinterpret_cast<const std::byte*>(&value);
    for (int lane = 0; lane < kLanes; ++lane) {
      kernel_.constants.insert(kernel_.constants.end(), bytes,
                               bytes + (is_wide ? 8 : 4));
    }
  }
  return entry->second;
}

Operand Decoder::BindExactly(const Term& term, bool is_wide) {
  const Operand operand = Bind(term, is_wide);
  if (operand.is_wide != is_wide) BadPtx(term.name + " has the wrong width");
  return operand;
}

Instruction& Decoder::Emit(Handler run, std::vector<Operand> operands) {
  Instruction instruction{.run = run,
                          .guard_is_negated = statement_->guard_is_negated,
                          .operands = std::move(operands),
                          .line = statement_->line};
  if (!statement_->guard.empty()) {
    instruction.guard = Find(statement_->guard).operand;
  }
  return kernel_.code.emplace_back(std::move(instruction));
}

void Decoder::DecodeBody(const Function& function) {
  std::map<std::string, size_t> labels;
  std::vector<std::pair<size_t, std::string>> branches;
  for (const Statement& statement : function.body) {
    statement_ = &statement;
    std::optional<std::string> label;
    switch (statement.kind) {
      case Statement::kOpen:
        scopes_.emplace_back();
        break;
      case Statement::kClose:
        scopes_.pop_back();
        break;
      case Statement::kVariable:
        Declare(statement.variable);
        break;
      case Statement::kLabel:
        if (!labels.emplace(statement.text, kernel_.code.size()).second) {
          BadPtx("a second label " + statement.text);
        }
        break;
      case Statement::kInstruction:
        try {
          DecodeInstruction(statement, function.is_entry, label);
        } catch (const Fault& fault) {
          BadPtx("line " + std::to_string(statement.line) + ", " +
                 statement.text + ": " + fault.message);
        }
        if (label) branches.emplace_back(kernel_.code.size() - 1, *label);
        break;
    }
  }
  labels[""] = kernel_.code.size();  // Where `ret` goes.
  for (const auto& [position, label] : branches) {
    if (!labels.contains(label)) BadPtx("unknown label " + label);
    kernel_.code[position].number = labels[label];
  }
}

void Decoder::DecodeCall(const Statement& call) {
  const size_t name = call.terms.at(0).is_list ? 1 : 0;
  if (call.terms.at(name).name == "__assertfail") {
    Emit(FailAssertion, {}).number =
        Find(call.terms.at(1).items.at(0).name).address;
    return;
  }
  const auto callee = syntax_.functions.find(call.terms.at(name).name);
  if (callee == syntax_.functions.end() || !call.guard.empty() ||
      scopes_.size() > kDeepestScope) {
    BadPtx("an external, guarded or recursive call");
  }
  Scope scope;
  const auto pass = [&](const std::vector<Variable>& formal, size_t term) {
    for (size_t i = 0; i < formal.size(); ++i) {
      scope.symbols[formal[i].name] =
          Find(call.terms.at(term).items.at(i).name);
    }
  };
  pass(callee->second.results, 0);
  pass(callee->second.parameters, name + 1);
  scopes_.push_back(std::move(scope));
  DecodeBody(callee->second);
  scopes_.pop_back();
}

void Decoder::DecodeInstruction(const Statement& statement, bool in_entry,
                                std::optional<std::string>& label) {
  const Terms& terms = statement.terms;
  Opcode opcode(statement.text);
  const std::string& name = opcode.name();
  if (name == "bra" || name == "ret" || name == "call") {
    opcode.Take("uni");
    if (name == "call") {
      DecodeCall(statement);
    } else if (name == "ret" && in_entry) {
      Emit(nullptr, {}).flow = Flow::kExit;
    } else {
      Emit(nullptr, {}).flow = Flow::kBranch;
      label = name == "bra" ? terms.at(0).name : "";
    }
    if (opcode.is_spent()) return;
  }
  for (const auto decode : {DecodeMovement, DecodeConversion, DecodeComparison,
                            DecodeCollective, DecodeFloat, DecodeInteger}) {
    Opcode attempt(statement.text);
    if (!decode(attempt, terms, *this)) continue;
    if (attempt.is_spent()) return;
    break;
  }
  BadPtx("this instruction is not emulated");
}

}  // namespace ingot::emulator
