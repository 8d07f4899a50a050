// The methods of str and dict.

#include <optional>
#include <string>
#include <utility>

#include "runtime/chat/builtins.h"

namespace ingot::chat_internal {
namespace {

Value UnsupportedMethod(Context& context, std::string_view name,
                        const Value& object) {
  return context.Unsupported("the method `" + std::string(name) + "` of " +
                             TypeName(object));
}

Value StripMethod(Context& context, std::string_view text, Ends ends,
                  Arguments& arguments) {
  const Value given = arguments.Take("", Value::None());
  std::optional<std::string> characters;
  if (!given.is(Type::kNone)) characters = AsString(context, given);
  return Value::String(Strip(text, ends, characters));
}

Value SplitMethod(Context& context, std::string_view text,
                  Arguments& arguments) {
  const Value separator = arguments.Take("sep", Value::None());
  if (!separator.is(Type::kNone) && AsString(context, separator).empty()) {
    return context.Fail("a separator is empty");
  }
  const int64_t limit =
      AsInt(context, arguments.Take("maxsplit", Value::Int(-1)));
  Values parts;
  for (const std::string_view part : Split(text, separator.text, limit)) {
    parts.push_back(Value::String(part));
  }
  return Value::Of(Type::kList, std::move(parts));
}

bool HasAffix(Context& context, std::string_view text, Ends end,
              const Value& given) {
  for (const Value& choice :
       given.is(Type::kTuple) ? *given.items : Values{given}) {
    const std::string affix = AsString(context, choice);
    if (affix.size() > text.size()) continue;
    const size_t at = end == Ends::kLeft ? 0 : text.size() - affix.size();
    if (text.substr(at, affix.size()) == affix) return true;
  }
  return false;
}

Value StringMethod(Context& context, std::string_view name, const Value& object,
                   Arguments& arguments) {
  const std::string_view text = object.text;
  const auto string = [&] {
    return AsString(context, arguments.Require(context));
  };
  if (name == "strip" || name == "lstrip" || name == "rstrip") {
    const Ends one = name == "lstrip" ? Ends::kLeft : Ends::kRight;
    return StripMethod(context, text, name == "strip" ? Ends::kBoth : one,
                       arguments);
  }
  if (name == "split") return SplitMethod(context, text, arguments);
  if (name == "startswith" || name == "endswith") {
    const Ends end = name == "startswith" ? Ends::kLeft : Ends::kRight;
    return Value::Bool(
        HasAffix(context, text, end, arguments.Require(context)));
  }
  if (name == "replace") {
    const std::string from = string();
    const std::string to = string();
    const Value limit = arguments.Take("count", Value::Int(-1));
    return Value::String(Replace(text, from, to, AsInt(context, limit)));
  }
  if (name == "find" || name == "rfind") {
    const size_t at =
        name == "find" ? text.find(string()) : text.rfind(string());
    return Value::Int(at == text.npos ? -1
                                      : CountCharacters(text.substr(0, at)));
  }
  if (name == "join") {
    Value joined = Value::String("");
    std::string_view separator;
    for (const Value& item : Iterate(context, arguments.Require(context))) {
      joined.text.append(std::exchange(separator, text));
      joined.text.append(AsString(context, item));
    }
    return joined;
  }
  if (name == "lower") return WithCase(context, text, Case::kLower);
  if (name == "upper") return WithCase(context, text, Case::kUpper);
  if (name == "title") return WithCase(context, text, Case::kTitle);
  if (name == "capitalize") return WithCase(context, text, Case::kCapitalized);
  return UnsupportedMethod(context, name, object);
}

Value DictMethod(Context& context, std::string_view name, const Value& object,
                 Arguments& arguments) {
  if (name == "get") {
    const Value* found =
        object.Find(AsKey(context, arguments.Require(context)));
    const Value otherwise = arguments.Take("", Value::None());
    return found ? *found : otherwise;
  }
  if (name == "items") return Value::Of(Type::kView, *object.items);
  if (name == "keys" || name == "values") {
    Values parts;
    for (const Value& pair : *object.items) {
      parts.push_back(pair[name == "values"]);
    }
    return Value::Of(Type::kView, std::move(parts));
  }
  return UnsupportedMethod(context, name, object);
}

}  // namespace

Value WithCase(Context& context, std::string_view text, Case wanted) {
  const std::optional<std::string> changed = ChangeCase(text, wanted);
  if (changed) return Value::String(*changed);
  return context.Unsupported("changing the case of text that is not ASCII");
}

Value CallMethod(Context& context, std::string_view name, const Value& object,
                 Arguments& arguments) {
  switch (object.type) {
    case Type::kString:
      return StringMethod(context, name, object, arguments);
    case Type::kDict:
      return DictMethod(context, name, object, arguments);
    case Type::kUndefined:
    case Type::kNone:
      return context.WrongType(object, "an object with methods");
    default:
      return UnsupportedMethod(context, name, object);
  }
}

}  // namespace ingot::chat_internal
