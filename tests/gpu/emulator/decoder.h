// Turns PTX statements into instructions.

#ifndef TESTS_GPU_EMULATOR_DECODER_H_
#define TESTS_GPU_EMULATOR_DECODER_H_

#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tests/gpu/emulator/kernel.h"
#include "tests/gpu/emulator/syntax.h"

namespace ingot::emulator {

// An opcode's modifiers. Any that nobody takes make the instruction unknown.
class Opcode {
 public:
  explicit Opcode(std::string_view text);

  const std::string& name() const { return name_; }
  bool Take(std::string_view modifier);
  bool TakeAll(std::initializer_list<std::string_view> modifiers);
  // The position of the first of `choices` that is there, else -1.
  int TakeOneOf(std::initializer_list<std::string_view> choices);
  std::string TakeType();  // The first that is left, or nothing.
  bool is_spent() const { return modifiers_.empty(); }

 private:
  std::string name_;
  std::vector<std::string> modifiers_;
};

enum class Space : uint8_t { kGlobal, kShared, kLocal, kParameter, kGeneric };

class Decoder {
 public:
  Decoder(const Syntax& syntax, Memory& memory)
      : syntax_(syntax), memory_(memory) {}

  // Calls are inlined. Throws for anything that it does not know.
  Kernel Decode(const Function& entry) &&;

  // A register, or else a constant of the given width.
  Operand Bind(const Term& term, bool is_wide);
  // As Bind, but a register must have that width.
  Operand BindExactly(const Term& term, bool is_wide);
  // The space of a variable; nothing for a register.
  std::optional<Space> SpaceOf(const Term& term);
  // Appends an instruction with the current statement's guard and line.
  Instruction& Emit(Handler run, std::vector<Operand> operands);

 private:
  struct Symbol {
    std::optional<Space> space;
    uint64_t address = 0;
    Operand operand;
  };
  struct Scope {
    std::map<std::string, Symbol> symbols;
    std::map<std::string, const Variable*> families;
  };

  Symbol& Find(const std::string& name);
  Operand NewRegister(bool is_wide);
  void Declare(const Variable& variable);
  void DecodeBody(const Function& function);
  void DecodeCall(const Statement& call);
  // Sets `label` if it is a branch.
  void DecodeInstruction(const Statement& statement, bool in_entry,
                         std::optional<std::string>& label);

  const Syntax& syntax_;
  Memory& memory_;
  Kernel kernel_;
  std::vector<Scope> scopes_;
  std::map<std::pair<uint64_t, bool>, Operand> constants_;
  const Statement* statement_ = nullptr;
};

// Each returns false if the opcode is none of its own.
using Terms = std::vector<Term>;
bool DecodeInteger(Opcode& opcode, const Terms& terms, Decoder& decoder);
bool DecodeFloat(Opcode& opcode, const Terms& terms, Decoder& decoder);
bool DecodeComparison(Opcode& opcode, const Terms& terms, Decoder& decoder);
bool DecodeConversion(Opcode& opcode, const Terms& terms, Decoder& decoder);
bool DecodeMovement(Opcode& opcode, const Terms& terms, Decoder& decoder);
bool DecodeCollective(Opcode& opcode, const Terms& terms, Decoder& decoder);

}  // namespace ingot::emulator

#endif  // TESTS_GPU_EMULATOR_DECODER_H_
