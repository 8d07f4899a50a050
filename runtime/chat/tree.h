// A template as compiler/chat/ writes it.

#ifndef INGOT_RUNTIME_CHAT_TREE_H_
#define INGOT_RUNTIME_CHAT_TREE_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "runtime/status.h"

namespace ingot::chat_internal {

// In the order of compiler/chat/tree.py. Each comment gives a node's `text` in
// quotes, and then its children.
enum class Kind : uint8_t {
  kUnsupported,  // "what"

  kUndefined,  // "name"
  kNone,
  kBool,        // "0" or "1"
  kInt,         // "digits"
  kString,      // "text"
  kList,        // items
  kTuple,       // items
  kDict,        // tuples of key and value
  kFunction,    // "name"
  kInput,       // "messages" or "add_generation_prompt"
  kName,        // "name"
  kAttribute,   // "name", object
  kItem,        // object, key
  kSlice,       // object, start, stop, step
  kNot,         // operand
  kAnd,         // left, right
  kOr,          // left, right
  kChoice,      // condition, if true, if false
  kArithmetic,  // "operator", left, right
  kConcat,      // operands
  kCompare,     // first, then for each operand a kNamed with its operator
  kCall,        // callee, arguments
  kMethod,      // "name", object, arguments
  kFilter,      // "name", operand, arguments
  kTest,        // "name", operand, arguments
  kNamed,       // "name", value. Among arguments, one given by keyword.
  kCapture,     // scope. Its value is what the scope prints.
  kMacro,       // scope, then for each parameter a kNamed with its default

  kBlock,   // statements
  kScope,   // block, then for each variable a kNamed with its first value
  kOutput,  // values
  kIf,      // condition, block, block
  kFor,     // "loop" if it is used, target, items, scope, filter or kNone, else
  kAssign,  // target, value. A target is a kName, a kAttribute or a kTuple.
  kBreak,
  kContinue,
};

struct Node {
  const Node& operator[](size_t index) const { return children[index]; }

  Kind kind = Kind::kUnsupported;
  uint32_t line = 0;
  std::string_view text;
  std::vector<Node> children;
};

struct Tree {
  Node root;
  // For each of Python's types by name, its attributes as " first second ".
  // Jinja finds those as well as items, so they cannot pass for undefined.
  Node attributes;
};

// The result points into `bytes`.
Result<Tree> ReadTree(std::string_view bytes);

}  // namespace ingot::chat_internal

#endif  // INGOT_RUNTIME_CHAT_TREE_H_
