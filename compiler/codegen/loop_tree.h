// A kernel's loops, statements and arguments as they are being written.

#ifndef COMPILER_CODEGEN_LOOP_TREE_H_
#define COMPILER_CODEGEN_LOOP_TREE_H_

#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "compiler/codegen/kernel.h"
#include "compiler/codegen/statement.h"

namespace ingot::codegen {

// The body of a loop, or of the kernel.
struct Scope {
  Scope* parent = nullptr;
  int depth = 0;
  ir::Size variable;
  Header header;
  ir::Size trips = 1;  // For each iteration of the outermost loop.
  bool vectorize = true;
  bool ragged = true;              // The count may be no multiple of 16.
  bool is_short = false;           // Its count is fixed, at a few vectors.
  bool has_whole_vectors = false;  // Its count is a small multiple of 16.
  bool is_long_sum = false;
  std::vector<Statement> statements;

  For& loop() { return std::get<For>(header); }
};

// An expression, and the outermost scope in which it can be computed.
struct Scalar {
  std::string text;
  Scope* scope = nullptr;
};

struct Parameter {
  std::string type;  // Of what it points at, if it is a pointer.
  std::string name;
  bool is_pointer = false;

  std::string FullType() const { return is_pointer ? type + "*" : type; }
};

class LoopTree {
 public:
  explicit LoopTree(std::string index_type = "i64")
      : index_type_(std::move(index_type)), scopes_(1) {}

  Scope* root() { return &scopes_.front(); }
  static Scope* Deeper(Scope* a, Scope* b) {
    return b->depth > a->depth ? b : a;
  }

  // A loop over 0..extent-1, or over the part of it from `from` up to `to`.
  Scope* Open(Scope* parent, const ir::Size& extent);
  Scope* Open(Scope* parent, const ir::Size& extent, const std::string& from,
              const std::string& to);
  // A block with no variable for indices to use. It also ends by Close.
  Scope* OpenBlock(Scope* parent, Header header);
  // Appends the loop to its parent, after whatever was hoisted there.
  void Close(Scope* loop);

  void Add(Scope* scope, Action action);
  void AddIf(Scope* scope, std::string guard, Action action);
  Scalar Define(Scope* scope, const std::string& type, Expression value);
  std::string NewName(char prefix);
  // Makes a computed integer usable in indices, clamped to 0..extent-1.
  ir::Size DefineIndex(const Scalar& integer, const ir::Size& extent);

  Scalar Spell(const ir::Size& size);
  // The element at `offset`. What of the offset is the same throughout the
  // kernel goes into the pointer, so that more launches share one kernel.
  Scalar Element(int buffer, DType dtype, const ir::Size& offset);

  // Adds an argument to the kernel, and returns its name. For an address,
  // `type` is that of the elements.
  std::string Pass(const Argument& argument, const std::string& type,
                   char prefix);

  // Whether an index divides or clamps the loop's variable, which defeats
  // vectorising.
  bool Divides(const Scope* loop) const;

  // The body's arguments start at args[first_argument].
  KernelBody Finish(int first_argument);
  // The same in pieces, for a kernel that takes its arguments one by one.
  const std::vector<Parameter>& parameters() const { return parameters_; }
  const std::vector<Argument>& arguments() const { return arguments_; }
  std::string PrintStatements();

 private:
  struct Variable {
    std::string name;
    Scope* scope = nullptr;
  };

  ir::Size NewVariable(Scope* scope, const ir::Size& extent);
  std::string SpellAtom(const ir::AtomPtr& atom, Scope*& scope);
  std::string SpellSum(const ir::Size& size, Scope*& scope);

  std::string index_type_;
  std::deque<Scope> scopes_;
  std::map<int, Variable> variables_;
  std::map<ir::Size, std::string> sizes_;
  std::map<Address, std::string> pointers_;
  std::vector<Argument> arguments_;
  std::vector<Parameter> parameters_;
  std::map<char, int> name_counts_;
  std::set<int> divided_;
  ir::Size work_ = 1;
};

}  // namespace ingot::codegen

#endif  // COMPILER_CODEGEN_LOOP_TREE_H_
