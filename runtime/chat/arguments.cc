// Matches the arguments of a call to parameters.

#include <string>
#include <utility>

#include "runtime/chat/builtins.h"

namespace ingot::chat_internal {

std::optional<Value> Arguments::Take(std::string_view name) {
  if (!positional.empty()) {
    Value value = std::move(positional.front());
    positional.erase(positional.begin());
    return value;
  }
  for (auto keyword = keywords.begin(); keyword != keywords.end(); ++keyword) {
    if ((*keyword)[0].text != name) continue;
    Value value = (*keyword)[1];
    keywords.erase(keyword);
    return value;
  }
  return std::nullopt;
}

Value Arguments::Take(std::string_view name, const Value& otherwise) {
  return Take(name).value_or(otherwise);
}

Value Arguments::Require(Context& context, std::string_view name) {
  if (std::optional<Value> value = Take(name)) return *std::move(value);
  return context.Unsupported("a call without one of its arguments");
}

void Arguments::Finish(Context& context, std::string_view callee) const {
  if (!keywords.empty()) {
    context.Unsupported("the argument `" + keywords[0][0].text + "` of `" +
                        std::string(callee) + "`");
  } else if (!positional.empty()) {
    context.Unsupported("so many arguments for `" + std::string(callee) + "`");
  }
}

}  // namespace ingot::chat_internal
