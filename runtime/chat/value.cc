#include "runtime/chat/value.h"

#include <utility>

#include "runtime/tokenizer/utf8.h"

namespace ingot::chat_internal {
namespace {

bool IsScalar(const Value& value) { return value.type <= Type::kString; }

// `left` is a scalar.
bool SameScalar(const Value& left, const Value& right) {
  if (left.is_number() && right.is_number()) return left.number == right.number;
  return left.type == right.type &&
         (!left.is(Type::kString) || left.text == right.text);
}

Value Scalar(Type type, int64_t number, std::string_view text) {
  Value value;
  value.type = type;
  value.number = number;
  value.text = text;
  return value;
}

}  // namespace

Value::Value() = default;
Value::Value(const Value&) = default;
Value::Value(Value&&) noexcept = default;
Value& Value::operator=(const Value&) = default;
Value& Value::operator=(Value&&) noexcept = default;
Value::~Value() = default;

Value Value::Undefined(std::string_view name) {
  return Scalar(Type::kUndefined, 0, name);
}
Value Value::None() { return Scalar(Type::kNone, 0, ""); }
Value Value::Bool(bool flag) { return Scalar(Type::kBool, flag, ""); }
Value Value::Int(int64_t number) { return Scalar(Type::kInt, number, ""); }
Value Value::String(std::string_view text) {
  return Scalar(Type::kString, 0, text);
}

Value Value::Of(Type type, Values items) {
  Value value;
  value.type = type;
  value.items = std::make_shared<Values>(std::move(items));
  if (type == Type::kIterator) value.used = std::make_shared<bool>(false);
  return value;
}

const Value* Value::Find(const Value& key) const {
  for (const Value& pair : *items) {
    if (SameScalar(pair[0], key)) return &pair[1];
  }
  return nullptr;
}

void Value::Set(const Value& key, const Value& value) {
  for (Value& pair : *items) {
    if (!SameScalar(pair[0], key)) continue;
    pair = Of(Type::kTuple, {pair[0], value});
    return;
  }
  items->push_back(Of(Type::kTuple, {key, value}));
}

Value Context::Stop(StatusCode code, const std::string& message) {
  if (status_.ok()) status_ = Status(code, message);
  return {};
}

Value Context::Raise(const std::string& message) {
  return Stop(StatusCode::kInvalidArgument, message);
}

Value Context::Fail(std::string_view why) {
  return Raise("line " + std::to_string(line_) +
               " of the chat template: " + std::string(why));
}

Value Context::Unsupported(std::string_view what) {
  return Stop(StatusCode::kUnsupported,
              "line " + std::to_string(line_) +
                  " of the chat template: Ingot does not support " +
                  std::string(what));
}

Value Context::WrongType(const Value& value, std::string_view expected) {
  if (value.is(Type::kUndefined)) {
    return Fail("'" + value.text + "' is undefined");
  }
  return Fail("expected " + std::string(expected) + ", but got " +
              TypeName(value));
}

std::string TypeName(const Value& value) {
  static constexpr const char* kNames[] = {
      "Undefined", "NoneType",    "bool",     "int",  "str",
      "list",      "tuple",       "dict",     "view", "generator",
      "Namespace", "LoopContext", "function", "Macro"};
  return kNames[static_cast<size_t>(value.type)];
}

bool IsTrue(const Value& value) {
  if (value.is(Type::kString)) return !value.text.empty();
  if (IsScalar(value)) return value.number != 0;
  return value.type > Type::kView || !value.items->empty();
}

bool Equal(Context& context, const Value& left, const Value& right) {
  if (IsScalar(left)) return SameScalar(left, right);
  if (left.type != right.type) return false;
  if (left.type > Type::kDict) {
    context.Unsupported("comparing two values of type " + TypeName(left));
    return false;
  }
  if (left.items->size() != right.items->size()) return false;
  for (size_t i = 0; i < left.items->size(); ++i) {
    if (left.is_array()) {
      if (!Equal(context, left[i], right[i])) return false;
    } else {
      const Value* other = right.Find(left[i][0]);
      if (!other || !Equal(context, left[i][1], *other)) return false;
    }
  }
  return true;
}

std::string ToText(Context& context, const Value& value) {
  switch (value.type) {
    case Type::kUndefined:
      return "";
    case Type::kNone:
      return "None";
    case Type::kBool:
      return value.number ? "True" : "False";
    case Type::kInt:
      return std::to_string(value.number);
    case Type::kString:
      return value.text;
    default:
      context.Unsupported("printing a " + TypeName(value) + " without tojson");
      return "";
  }
}

Values Iterate(Context& context, const Value& value) {
  Values items;
  switch (value.type) {
    case Type::kUndefined:
      break;
    case Type::kString:
      for (size_t at = 0; at < value.text.size();) {
        const size_t size = tokenizer_internal::CharAt(value.text, at).size;
        items.push_back(Value::String({&value.text[at], size}));
        at += size;
      }
      break;
    case Type::kDict:
      for (const Value& pair : *value.items) items.push_back(pair[0]);
      break;
    case Type::kIterator:
      if (std::exchange(*value.used, true)) {
        context.Unsupported("a second pass over a generator");
      }
      return *value.items;
    case Type::kList:
    case Type::kTuple:
    case Type::kView:
      return *value.items;
    case Type::kLoop:
      context.Unsupported("iterating over `loop`");
      break;
    default:
      context.WrongType(value, "an iterable");
  }
  return items;
}

std::string AsString(Context& context, const Value& value) {
  if (value.is(Type::kString)) return value.text;
  context.WrongType(value, "a string");
  return "";
}

int64_t AsInt(Context& context, const Value& value) {
  if (!value.is_number()) context.WrongType(value, "an integer");
  return value.number;
}

Value AsKey(Context& context, const Value& value) {
  if (IsScalar(value)) return value;
  return context.Unsupported("a " + TypeName(value) + " as a key");
}

}  // namespace ingot::chat_internal
