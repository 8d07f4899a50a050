// The global functions of Jinja and of transformers.

#include <locale.h>
#include <time.h>

#include <string>
#include <utility>

#include "runtime/chat/builtins.h"

namespace ingot::chat_internal {
namespace {

// That of Jinja's sandbox.
constexpr size_t kLongestRange = 100000;

Value Range(Context& context, Arguments& arguments) {
  int64_t start = 0;
  int64_t stop = AsInt(context, arguments.Require(context));
  if (!arguments.positional.empty()) {
    start = std::exchange(stop, AsInt(context, arguments.Require(context)));
  }
  const int64_t step = AsInt(context, arguments.Take("", Value::Int(1)));
  if (step == 0) return context.Fail("a range's step is zero");
  Values items;
  for (int64_t i = start; step > 0 ? i < stop : i > stop;) {
    if (items.size() == kLongestRange) {
      return context.Fail("a range is too long");
    }
    items.push_back(Value::Int(i));
    if (__builtin_add_overflow(i, step, &i)) break;
  }
  return Value::Of(Type::kView, std::move(items));
}

Value FormatNow(Context& context, std::string_view format) {
  // The fields that Python leaves to the C library.
  constexpr std::string_view kFields = "aAbBdDeFHIjmMpRSTuwyY%";
  const time_t now = time(nullptr);
  tm local = {};
  localtime_r(&now, &local);
  // Python ignores the user's locale here, which the program may have set.
  static const locale_t kLocale = newlocale(LC_ALL_MASK, "C", nullptr);
  Value result = Value::String("");
  for (size_t at = 0; at < format.size();) {
    if (format[at] != '%') {
      result.text += format[at++];
      continue;
    }
    const size_t size = format.substr(at, 2) == "%-" ? 3 : 2;
    const std::string field(format.substr(at, size));
    if (field.size() < size || kFields.find(field.back()) == kFields.npos) {
      return context.Unsupported("this format for `strftime_now`");
    }
    char text[32];
    result.text.append(
        text, strftime_l(text, sizeof(text), field.c_str(), &local, kLocale));
    at += size;
  }
  return result;
}

}  // namespace

Value CallFunction(Context& context, std::string_view name,
                   Arguments& arguments) {
  if (name == "raise_exception") {
    return context.Raise(
        ToText(context, arguments.Require(context, "message")));
  }
  if (name == "strftime_now") {
    return FormatNow(context,
                     AsString(context, arguments.Require(context, "format")));
  }
  if (name == "range") return Range(context, arguments);
  if (name == "namespace" || name == "dict") {
    return Value::Of(name == "dict" ? Type::kDict : Type::kNamespace,
                     std::exchange(arguments.keywords, {}));
  }
  return context.Unsupported("the function `" + std::string(name) + "`");
}

}  // namespace ingot::chat_internal
