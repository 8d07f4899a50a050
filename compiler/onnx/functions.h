// The IR's functions, loops and branches, as ONNX's.

#ifndef COMPILER_ONNX_FUNCTIONS_H_
#define COMPILER_ONNX_FUNCTIONS_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "compiler/inspect/model.h"
#include "compiler/inspect/outline.h"
#include "compiler/onnx/builder.h"

namespace ingot::onnx {

// The values that only the main graph has.
struct Stored {
  Ids weights;
  Ids states;
  std::map<int, Id> new_states;
};

// A model's local functions. One is made when it is first called.
class Functions {
 public:
  Functions(const inspect::Model& model, const inspect::Outline& outline)
      : model_(model), outline_(outline) {}

  // Appends the nodes of a function whose symbols are bound, and returns its
  // results. Throws UserError for a node that ONNX cannot express.
  Ids Write(const ir::Function& function, const Ids& arguments,
            Builder& builder, Stored& stored);

  const std::vector<std::string>& encoded() const { return encoded_; }

 private:
  class Writer;

  struct Callee {
    std::string name;
    // The symbols that it takes after its parameters, by position.
    std::vector<size_t> symbols;
    bool may_fail = false;
  };

  const Callee& CalleeOf(int function);
  std::string NameFor(std::string body, const std::string& class_name);

  const inspect::Model& model_;
  const inspect::Outline& outline_;
  std::map<int, Callee> callees_;
  std::map<std::pair<std::string, std::string>, std::string> names_;
  Names taken_;
  std::vector<std::string> encoded_;
};

}  // namespace ingot::onnx

#endif  // COMPILER_ONNX_FUNCTIONS_H_
