// Writes the instructions of a plan.

#ifndef COMPILER_PLAN_ASSEMBLER_H_
#define COMPILER_PLAN_ASSEMBLER_H_

#include <functional>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "compiler/ir/size.h"
#include "runtime/format/plan.h"

namespace ingot::plan {

using Register = int32_t;

// Arithmetic is done once: in the prologue, unless it depends on a loop's
// index.
class Assembler {
 public:
  Register Constant(int64_t value);
  Register Compute(format::Opcode opcode, Register left, Register right);
  Register Evaluate(const ir::Size& size);
  void Bind(const ir::Size& variable, Register value);

  // An instruction of the prologue that gives a value, such as an address.
  Register Fetch(format::Opcode opcode, int32_t b = 0, int32_t c = 0);
  // A register that instructions of the body may write.
  Register NewVariable();

  int32_t List(const std::vector<Register>& registers);
  int32_t Message(const std::string& text);

  void AppendToPrologue(format::Instruction instruction);
  // Returns its position, which is also what a jump's `a` holds.
  int32_t Append(format::Instruction instruction);
  int32_t position() const { return static_cast<int32_t>(body_.size()); }
  void JumpHere(int32_t jump) { body_[jump].a = position(); }
  // For instructions that may be skipped: forgets what they computed.
  void Conditionally(const std::function<void()>& write);

  format::Plan Finish();

 private:
  enum class Kind : uint8_t { kConstant, kPrologue, kBody };
  using Operation = std::tuple<format::Opcode, int32_t, int32_t>;

  Register NewRegister(Kind kind, int64_t value = 0);
  Register EvaluateAtom(const ir::Atom& atom);

  format::Plan plan_;
  std::vector<format::Instruction> body_;
  std::vector<Kind> kinds_;
  std::map<int64_t, Register> constants_;
  std::map<int, Register> variables_;
  std::map<Operation, Register> known_;
  std::vector<Operation> known_in_body_;  // Oldest first.
};

// Makes users' text safe in a message, where "{}" stands for a register.
std::string Verbatim(std::string text);

}  // namespace ingot::plan

#endif  // COMPILER_PLAN_ASSEMBLER_H_
