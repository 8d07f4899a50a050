#include "runtime/chat/operators.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

namespace ingot::chat_internal {
namespace {

constexpr int64_t kLongestRepetition = int64_t{1} << 28;

Value IntArithmetic(Context& context, std::string_view operation, int64_t left,
                    int64_t right) {
  int64_t result = 0;
  bool overflow = false;
  if (operation == "+") {
    overflow = __builtin_add_overflow(left, right, &result);
  } else if (operation == "-") {
    overflow = __builtin_sub_overflow(left, right, &result);
  } else if (operation == "*") {
    overflow = __builtin_mul_overflow(left, right, &result);
  } else if (right == 0) {
    return context.Fail("division by zero");
  } else if (left == INT64_MIN && right == -1) {
    overflow = true;
  } else {
    // Python rounds the quotient down, and C++ towards zero.
    const bool adjust = left % right != 0 && (left < 0) != (right < 0);
    result = operation == "%" ? left % right + (adjust ? right : 0)
                              : left / right - adjust;
  }
  if (overflow) return context.Unsupported("integers beyond 64 bits");
  return Value::Int(result);
}

Value Repeat(Context& context, const Value& repeated, int64_t count) {
  if (!repeated.is(Type::kString)) {
    return context.Unsupported("repeating a " + TypeName(repeated));
  }
  if (count > kLongestRepetition / (repeated.text.size() + 1.0)) {
    return context.Unsupported("so long a repetition");
  }
  Value result = Value::String("");
  for (int64_t i = 0; i < count; ++i) result.text += repeated.text;
  return result;
}

Value Mismatch(Context& context, std::string_view operation, const Value& left,
               const Value& right) {
  if (left.is(Type::kUndefined)) return context.WrongType(left, "");
  if (right.is(Type::kUndefined)) return context.WrongType(right, "");
  return context.Fail(std::string(operation) + " does not apply to " +
                      TypeName(left) + " and " + TypeName(right));
}

bool IsOrdered(const Value& value) {
  return value.is(Type::kString) || value.is_array() || value.is(Type::kView);
}

bool Contains(Context& context, const Value& container, const Value& wanted) {
  if (container.is(Type::kString)) {
    return container.text.find(AsString(context, wanted)) != std::string::npos;
  }
  if (container.is(Type::kDict)) {
    return container.Find(AsKey(context, wanted)) != nullptr;
  }
  for (const Value& item : Iterate(context, container)) {
    if (Equal(context, item, wanted)) return true;
  }
  return false;
}

// Whether Python's own type may have this attribute.
bool IsBuiltIn(Context& context, const Value& object, std::string_view name) {
  for (const Node& type : context.tree().attributes.children) {
    if (type.text != TypeName(object)) continue;
    return type[0].text.find(" " + std::string(name) + " ") !=
           std::string_view::npos;
  }
  return true;
}

Value UnsupportedAttribute(Context& context, const Value& object,
                           std::string_view name) {
  return context.Unsupported("the attribute `" + std::string(name) + "` of " +
                             TypeName(object));
}

}  // namespace

Value Arithmetic(Context& context, std::string_view operation,
                 const Value& left, const Value& right) {
  if (left.is_number() && right.is_number()) {
    return IntArithmetic(context, operation, left.number, right.number);
  }
  if (operation == "+" && left.type == right.type) {
    if (left.is(Type::kString)) return Value::String(left.text + right.text);
    if (left.is_array()) {
      Values items = *left.items;
      for (const Value& item : *right.items) items.push_back(item);
      return Value::Of(left.type, std::move(items));
    }
  }
  if (operation == "*" && (left.is_number() || right.is_number())) {
    return left.is_number() ? Repeat(context, right, left.number)
                            : Repeat(context, left, right.number);
  }
  if (operation == "%" && left.is(Type::kString)) {
    return context.Unsupported("formatting with %");
  }
  if (left.is(Type::kView) || right.is(Type::kView)) {
    return context.Unsupported("arithmetic on a range or a dict's view");
  }
  return Mismatch(context, operation, left, right);
}

bool Compare(Context& context, std::string_view operation, const Value& left,
             const Value& right) {
  if (operation == "==") return Equal(context, left, right);
  if (operation == "!=") return !Equal(context, left, right);
  if (operation == "in") return Contains(context, right, left);
  if (operation == "not in") return !Contains(context, right, left);
  int order = 0;
  if (left.is_number() && right.is_number()) {
    order = (left.number > right.number) - (left.number < right.number);
  } else if (left.type != right.type || !IsOrdered(left)) {
    Mismatch(context, operation, left, right);
  } else if (left.is(Type::kString)) {
    // UTF-8 sorts as its code points do.
    order = left.text.compare(right.text);
  } else {
    context.Unsupported("ordering two values of type " + TypeName(left));
  }
  if (order == 0) return operation.back() == '=';
  return (order < 0) == (operation[0] == '<');
}

Value GetAttribute(Context& context, const Value& object,
                   std::string_view name) {
  if (object.is(Type::kUndefined)) return context.WrongType(object, "");
  // The sandbox hides a namespace's private names.
  const bool hidden = object.is(Type::kNamespace) && name.substr(0, 1) == "_";
  if (object.is(Type::kNamespace) || object.is(Type::kLoop)) {
    const Value* found = object.Find(Value::String(name));
    if (found && !hidden) return *found;
  }
  if (IsBuiltIn(context, object, name)) {
    return UnsupportedAttribute(context, object, name);
  }
  const Value* found =
      object.is(Type::kDict) ? object.Find(Value::String(name)) : nullptr;
  return found ? *found : Value::Undefined(name);
}

Value GetItem(Context& context, const Value& object, const Value& key) {
  if (object.is(Type::kUndefined)) return context.WrongType(object, "");
  if (object.is(Type::kDict)) {
    if (const Value* found = object.Find(key)) return *found;
  }
  if (key.is(Type::kString)) return GetAttribute(context, object, key.text);
  if (object.is(Type::kView)) {
    return context.Unsupported("indexing a range or a dict's view");
  }
  if (!key.is_number()) return Value::Undefined("item");
  if (object.is(Type::kString)) {
    return GetItem(context, Value::Of(Type::kList, Iterate(context, object)),
                   key);
  }
  const int64_t size = object.is_array() ? object.items->size() : 0;
  if (key.number < -size || key.number >= size) {
    return Value::Undefined("item " + std::to_string(key.number));
  }
  return object[key.number < 0 ? key.number + size : key.number];
}

Value Slice(Context& context, const Value& object, const Value& start,
            const Value& stop, const Value& step) {
  if (object.is(Type::kView)) {
    return context.Unsupported("slicing a range or a dict's view");
  }
  if (!object.is_array() && !object.is(Type::kString)) {
    return context.WrongType(object, "a list or a string");
  }
  const Values items = Iterate(context, object);
  const int64_t size = items.size();
  const int64_t stride = step.is(Type::kNone) ? 1
                                              : std::clamp(AsInt(context, step),
                                                           -size - 1, size + 1);
  if (stride == 0) return context.Fail("a slice's step is zero");
  const bool forward = stride > 0;
  const int64_t low = forward ? 0 : -1;
  const int64_t high = low + size;
  const auto bound = [&](const Value& given, int64_t otherwise) {
    if (given.is(Type::kNone)) return otherwise;
    const int64_t index = AsInt(context, given);
    return std::clamp(index < 0 ? index + size : index, low, high);
  };
  const int64_t end = bound(stop, forward ? high : low);
  Values taken;
  for (int64_t i = bound(start, forward ? low : high);
       forward ? i < end : i > end; i += stride) {
    taken.push_back(items[i]);
  }
  if (object.is_array()) return Value::Of(object.type, std::move(taken));
  Value text = Value::String("");
  for (const Value& character : taken) text.text += character.text;
  return text;
}

}  // namespace ingot::chat_internal
