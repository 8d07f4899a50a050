// Jinja's filters, as in `x | trim`.

#include <charconv>
#include <string>
#include <utility>

#include "runtime/chat/builtins.h"
#include "runtime/chat/operators.h"

namespace ingot::chat_internal {
namespace {

// `path` is as in `attribute="function.name"`, or None for the item itself.
Value Follow(Context& context, Value item, const Value& path) {
  if (path.is(Type::kNone)) return item;
  if (!path.is(Type::kString)) return GetItem(context, item, path);
  for (const std::string_view part : Split(path.text, ".", -1)) {
    // Jinja takes digits as an index. It also reads late, when a namespace may
    // have changed.
    if (part.empty() || part[0] < 'A' || part[0] > 'z' ||
        item.is(Type::kNamespace) || item.is(Type::kLoop)) {
      return context.Unsupported("this use of `" + path.text + "` in a filter");
    }
    item = GetItem(context, item, Value::String(part));
  }
  return item;
}

// The lazy filters take anything false as empty.
Values LazyItems(Context& context, const Value& operand) {
  return IsTrue(operand) ? Iterate(context, operand) : Values();
}

Value Select(Context& context, const Value& operand, bool by_attribute,
             bool wanted, Arguments& arguments) {
  const Value path = by_attribute ? arguments.Require(context) : Value::None();
  const bool has_test = !arguments.positional.empty();
  const std::string test =
      has_test ? AsString(context, arguments.Require(context)) : "";
  const Arguments rest = std::exchange(arguments, {});
  Values kept;
  for (const Value& item : LazyItems(context, operand)) {
    const Value tested = Follow(context, item, path);
    Arguments own = rest;
    const bool passes =
        has_test ? CallTest(context, test, tested, own) : IsTrue(tested);
    own.Finish(context, test);
    if (passes == wanted) kept.push_back(item);
  }
  return Value::Of(Type::kIterator, std::move(kept));
}

Value Map(Context& context, const Value& operand, Arguments& arguments) {
  Values items = LazyItems(context, operand);
  if (arguments.positional.empty()) {
    const Value path = arguments.Require(context, "attribute");
    for (Value& item : items) item = Follow(context, item, path);
  } else {
    const std::string filter = AsString(context, arguments.Require(context));
    const Arguments rest = std::exchange(arguments, {});
    for (Value& item : items) {
      Arguments own = rest;
      item = CallFilter(context, filter, item, own);
      own.Finish(context, filter);
    }
  }
  return Value::Of(Type::kIterator, std::move(items));
}

Value Join(Context& context, const Value& operand, Arguments& arguments) {
  const std::string between =
      ToText(context, arguments.Take("d", Value::String("")));
  const Value path = arguments.Take("attribute", Value::None());
  Value joined = Value::String("");
  std::string_view separator;
  for (const Value& item : Iterate(context, operand)) {
    joined.text.append(std::exchange(separator, between));
    joined.text.append(ToText(context, Follow(context, item, path)));
  }
  return joined;
}

Value Length(Context& context, const Value& operand) {
  if (operand.is(Type::kString)) {
    return Value::Int(CountCharacters(operand.text));
  }
  if (operand.is(Type::kIterator)) return context.WrongType(operand, "a list");
  return Value::Int(Iterate(context, operand).size());
}

Value Reverse(Context& context, const Value& operand) {
  if (operand.is(Type::kString)) {
    return Slice(context, operand, Value::None(), Value::None(),
                 Value::Int(-1));
  }
  const Values items = Iterate(context, operand);
  return Value::Of(operand.is(Type::kIterator) ? Type::kList : Type::kIterator,
                   {items.rbegin(), items.rend()});
}

Value End(Context& context, std::string_view name, const Value& operand) {
  if (name == "last" && operand.is(Type::kIterator)) {
    return context.WrongType(operand, "a list");
  }
  const Values items = Iterate(context, operand);
  if (items.empty()) return Value::Undefined(std::string(name) + " item");
  return name == "first" ? items.front() : items.back();
}

// Sorts by key, ignoring case.
Value SortDict(Context& context, const Value& operand) {
  if (!operand.is(Type::kDict)) return context.WrongType(operand, "a dict");
  const auto key = [&](const Value& pair) {
    if (!pair[0].is(Type::kString)) return pair[0];
    return WithCase(context, pair[0].text, Case::kLower);
  };
  Values sorted;
  for (const Value& pair : *operand.items) {
    auto place = sorted.end();
    while (place != sorted.begin() &&
           Compare(context, "<", key(pair), key(place[-1]))) {
      --place;
    }
    sorted.insert(place, pair);
  }
  return Value::Of(Type::kList, std::move(sorted));
}

Value ToInt(Context& context, const Value& operand) {
  if (operand.is_number()) return Value::Int(operand.number);
  if (operand.is(Type::kString)) {
    Value parsed = Value::Int(0);
    const char* end = operand.text.data() + operand.text.size();
    const auto read = std::from_chars(operand.text.data(), end, parsed.number);
    if (read.ec == std::errc() && read.ptr == end) return parsed;
  }
  return context.Unsupported("`int` of anything but an integer or its digits");
}

Value TextFilter(Context& context, std::string_view name, const Value& operand,
                 Arguments& arguments) {
  const auto text = [&] { return ToText(context, operand); };
  if (name == "string") return Value::String(text());
  if (name == "lower") return WithCase(context, text(), Case::kLower);
  if (name == "upper") return WithCase(context, text(), Case::kUpper);
  if (name == "title") return WithCase(context, text(), Case::kJinjaTitle);
  if (name == "capitalize") {
    return WithCase(context, text(), Case::kCapitalized);
  }
  if (name == "trim") {
    Arguments characters{{arguments.Take("chars", Value::None())}, {}};
    return CallMethod(context, "strip", Value::String(text()), characters);
  }
  if (name == "replace") {
    const std::string from = ToText(context, arguments.Require(context, "old"));
    const std::string to = ToText(context, arguments.Require(context, "new"));
    const Value count = arguments.Take("count", Value::None());
    const int64_t limit = count.is(Type::kNone) ? -1 : AsInt(context, count);
    return Value::String(Replace(text(), from, to, limit));
  }
  return context.Unsupported("the filter `" + std::string(name) + "`");
}

}  // namespace

Value CallFilter(Context& context, std::string_view name, const Value& operand,
                 Arguments& arguments) {
  if (name == "default" || name == "d") {
    const Value otherwise = arguments.Take("default_value", Value::String(""));
    const bool if_false = IsTrue(arguments.Take("boolean", Value::None()));
    const bool lacking =
        if_false ? !IsTrue(operand) : operand.is(Type::kUndefined);
    return lacking ? otherwise : operand;
  }
  if (name == "select" || name == "selectattr") {
    return Select(context, operand, name == "selectattr", true, arguments);
  }
  if (name == "reject" || name == "rejectattr") {
    return Select(context, operand, name == "rejectattr", false, arguments);
  }
  if (name == "items") {
    if (operand.is(Type::kUndefined)) return Value::Of(Type::kIterator, {});
    if (!operand.is(Type::kDict)) return context.WrongType(operand, "a dict");
    return Value::Of(Type::kIterator, *operand.items);
  }
  if (name == "length" || name == "count") return Length(context, operand);
  if (name == "first" || name == "last") return End(context, name, operand);
  if (name == "list") return Value::Of(Type::kList, Iterate(context, operand));
  if (name == "reverse") return Reverse(context, operand);
  if (name == "dictsort") return SortDict(context, operand);
  if (name == "int") return ToInt(context, operand);
  if (name == "map") return Map(context, operand, arguments);
  if (name == "join") return Join(context, operand, arguments);
  if (name == "tojson") return ToJson(context, operand, arguments);
  return TextFilter(context, name, operand, arguments);
}

}  // namespace ingot::chat_internal
