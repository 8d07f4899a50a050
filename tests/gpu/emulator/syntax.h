// PTX text as a tree.

#ifndef TESTS_GPU_EMULATOR_SYNTAX_H_
#define TESTS_GPU_EMULATOR_SYNTAX_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::emulator {

// An operand: `name`, `12`, `[name+12]`, or a list `{a, b}`, `(a, b)` or `a|b`.
struct Term {
  std::string name;
  uint64_t number = 0;
  bool is_list = false;
  std::vector<Term> items;
};

struct Variable {
  std::string space;  // "reg", "shared", "param", ...
  std::string name;
  bool is_family = false;  // `%r<9>` declares %r0 to %r8.
  int element_bytes = 0;
  uint64_t count = 1;  // 0 for shared memory that the launch sizes.
  uint64_t alignment = 1;
  std::vector<uint64_t> values;
};

struct Statement {
  enum Kind : uint8_t { kInstruction, kLabel, kVariable, kOpen, kClose };

  Kind kind = kInstruction;
  int line = 0;
  std::string text;  // The opcode with its modifiers, or the label.
  std::string guard;
  bool guard_is_negated = false;
  std::vector<Term> terms;
  Variable variable;
};

struct Function {
  bool is_entry = false;
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  uint64_t max_threads = 1024;
  std::vector<Statement> body;
};

struct Syntax {
  int target = 0;  // 90 for sm_90.
  std::vector<Variable> variables;
  std::map<std::string, Function> functions;
};

Syntax ParsePtx(std::string_view text);

// Of "f32", "u8", "pred" and so on; 0 for a word that is no type.
int TypeBytes(std::string_view type);

}  // namespace ingot::emulator

#endif  // TESTS_GPU_EMULATOR_SYNTAX_H_
