// Python's values as a template sees them, and what all of them can do.

#ifndef INGOT_RUNTIME_CHAT_VALUE_H_
#define INGOT_RUNTIME_CHAT_VALUE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/chat/tree.h"
#include "runtime/status.h"

namespace ingot::chat_internal {

enum class Type : uint8_t {
  kUndefined,
  kNone,
  kBool,
  kInt,
  kString,
  kList,
  kTuple,
  kDict,
  kView,      // A range, or a dict's keys, values or items.
  kIterator,  // What a lazy filter gives: always true, and good for one pass.
  kNamespace,
  kLoop,
  kFunction,
  kMacro,
};

struct Value;
using Values = std::vector<Value>;

struct Value {
  static Value Undefined(std::string_view name);
  static Value None();
  static Value Bool(bool flag);
  static Value Int(int64_t number);
  static Value String(std::string_view text);
  // The items of a dict, a namespace or a loop are tuples of key and value.
  static Value Of(Type type, Values items);

  // Out of line, or these would be most of the evaluator's code.
  Value();
  Value(const Value&);
  Value(Value&&) noexcept;
  Value& operator=(const Value&);
  Value& operator=(Value&&) noexcept;
  ~Value();

  bool is(Type other) const { return type == other; }
  bool is_number() const { return is(Type::kInt) || is(Type::kBool); }
  bool is_array() const { return is(Type::kList) || is(Type::kTuple); }
  const Value& operator[](size_t index) const { return (*items)[index]; }

  // For the types that have keys. Find gives null for a key that is absent.
  const Value* Find(const Value& key) const;
  void Set(const Value& key, const Value& value);

  Type type = Type::kUndefined;
  int64_t number = 0;
  std::string text;  // Also the name of a function or of an undefined value.
  std::shared_ptr<Values> items;
  std::shared_ptr<bool> used;  // Of an iterator.
  const Node* macro = nullptr;
};

// The state of one rendering that operations need. It keeps the first error,
// and a failed operation gives an undefined value, so that only what repeats
// or recurses has to check.
class Context {
 public:
  explicit Context(const Tree& tree) : tree_(tree) {}

  // Python fails here too.
  Value Fail(std::string_view why);
  // Python may succeed here.
  Value Unsupported(std::string_view what);
  // The template's own message, as it is.
  Value Raise(const std::string& message);
  Value WrongType(const Value& value, std::string_view expected);

  const Tree& tree() const { return tree_; }
  const Status& status() const { return status_; }
  void set_line(uint32_t line) { line_ = line; }

 private:
  Value Stop(StatusCode code, const std::string& message);

  const Tree& tree_;
  uint32_t line_ = 0;
  Status status_;
};

// Python's name for the type.
std::string TypeName(const Value& value);

bool IsTrue(const Value& value);
bool Equal(Context& context, const Value& left, const Value& right);
std::string ToText(Context& context, const Value& value);
Values Iterate(Context& context, const Value& value);

// These fail for any other type.
std::string AsString(Context& context, const Value& value);
int64_t AsInt(Context& context, const Value& value);
Value AsKey(Context& context, const Value& value);

}  // namespace ingot::chat_internal

#endif  // INGOT_RUNTIME_CHAT_VALUE_H_
