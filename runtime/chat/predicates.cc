// Jinja's tests, as in `x is defined`.

#include <string>
#include <utility>

#include "runtime/chat/builtins.h"
#include "runtime/chat/operators.h"

namespace ingot::chat_internal {
namespace {

constexpr std::pair<std::string_view, Type> kTypes[] = {
    {"undefined", Type::kUndefined}, {"none", Type::kNone},
    {"boolean", Type::kBool},        {"integer", Type::kInt},
    {"string", Type::kString},       {"mapping", Type::kDict},
};

constexpr std::pair<std::string_view, std::string_view> kComparisons[] = {
    {"eq", "=="}, {"equalto", "=="},    {"ne", "!="}, {"lt", "<"},
    {"le", "<="}, {"lessthan", "<"},    {"gt", ">"},  {"ge", ">="},
    {"in", "in"}, {"greaterthan", ">"},
};

}  // namespace

bool CallTest(Context& context, std::string_view name, const Value& operand,
              Arguments& arguments) {
  for (const auto& [test, type] : kTypes) {
    if (name == test) return operand.is(type);
  }
  for (const auto& [test, operation] : kComparisons) {
    if (name != test && name != operation) continue;
    return Compare(context, operation, operand, arguments.Require(context));
  }
  if (name == "defined") return !operand.is(Type::kUndefined);
  if (name == "number") return operand.is_number();
  if (name == "float") return false;  // Making one is not supported.
  if (name == "true" || name == "false") {
    return operand.is(Type::kBool) && operand.number == (name == "true");
  }
  if (name == "even" || name == "odd") {
    const Value rest = Arithmetic(context, "%", operand, Value::Int(2));
    return rest.number == (name == "odd");
  }
  const bool sequence = operand.is(Type::kUndefined) || operand.is_array() ||
                        operand.is(Type::kString) || operand.is(Type::kDict);
  if (name == "iterable") {
    return sequence || operand.is(Type::kView) || operand.is(Type::kIterator) ||
           operand.is(Type::kLoop);
  }
  // A range is a sequence, and a dict's view is not.
  if (name == "sequence" && !operand.is(Type::kView)) return sequence;
  context.Unsupported("the test `" + std::string(name) + "` of " +
                      TypeName(operand));
  return false;
}

}  // namespace ingot::chat_internal
