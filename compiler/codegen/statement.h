// The statements of a generated kernel, and how they print.

#ifndef COMPILER_CODEGEN_STATEMENT_H_
#define COMPILER_CODEGEN_STATEMENT_H_

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace ingot::codegen {

// Roughly, in scalar operations.
enum class Cost : uint16_t {
  kInstruction = 1,
  kPolynomial = 16,
  kLibraryCall = 256,
};

struct Expression {
  std::string text;
  Cost cost = Cost::kInstruction;
};

// Of a constant.
struct Definition {
  std::string type;
  std::string name;
  Expression value;
};

// Of variables that their type initialises.
struct Declaration {
  std::string type;
  std::vector<std::string> names;
  int64_t length = 0;  // If it is not 0, each is an array.
};

struct Assignment {
  std::string place;
  Expression value;
};

struct Call {
  std::string function;
  std::vector<std::string> arguments;
};

struct Return {
  std::string value;  // May be empty.
};

struct Break {};

// What a loop asks of the kernel's compiler. Each dialect defines its own.
enum class Hint : uint8_t {
  kNone,
  kVectorize,
  kVectorizeRagged,  // The count may end part way through a vector.
  kVectorize32Lanes,
  kVectorizeWhole,
  kVectorizeShort,
  kUnroll,
  kKeepRolled,
};

struct For {
  std::string type;
  std::string variable;
  std::string from;
  std::string to;
  std::string step;  // If it is empty, 1.
  Hint hint = Hint::kNone;
};

struct If {
  std::string condition;
};

struct Else {};

// Defines a lambda that sees all that is in scope.
struct Closure {
  std::string name;
  std::vector<std::string> parameters;
};

using Header = std::variant<For, If, Else, Closure>;

struct Statement;

struct Block {
  Header header;
  std::vector<Statement> body;
};

using Action = std::variant<Definition, Declaration, Assignment, Call, Return,
                            Break, Block>;

struct Statement {
  Action action;
  std::string guard;  // If there is one, the action runs only if it holds.
};

// Of running it once, apart from what a block's body costs.
Cost CostOf(const Action& action);

// As the body of a function.
std::string Print(const std::vector<Statement>& statements);

}  // namespace ingot::codegen

#endif  // COMPILER_CODEGEN_STATEMENT_H_
