// What a template can call. compiler/chat/builtins.py lists the same names.

#ifndef INGOT_RUNTIME_CHAT_BUILTINS_H_
#define INGOT_RUNTIME_CHAT_BUILTINS_H_

#include <optional>
#include <string_view>

#include "runtime/chat/text.h"
#include "runtime/chat/value.h"

namespace ingot::chat_internal {

// The arguments of a call. The callee takes its parameters in order.
struct Arguments {
  // A parameter with an empty name cannot be given by keyword.
  std::optional<Value> Take(std::string_view name);
  Value Take(std::string_view name, const Value& otherwise);
  Value Require(Context& context, std::string_view name = "");

  // Fails if any were not taken.
  void Finish(Context& context, std::string_view callee) const;

  Values positional;
  Values keywords;  // Tuples of name and value.
};

Value CallFunction(Context& context, std::string_view name,
                   Arguments& arguments);
Value CallMethod(Context& context, std::string_view name, const Value& object,
                 Arguments& arguments);
Value CallFilter(Context& context, std::string_view name, const Value& operand,
                 Arguments& arguments);
bool CallTest(Context& context, std::string_view name, const Value& operand,
              Arguments& arguments);

// transformers' `tojson`, which is json.dumps.
Value ToJson(Context& context, const Value& value, Arguments& arguments);

Value WithCase(Context& context, std::string_view text, Case wanted);

}  // namespace ingot::chat_internal

#endif  // INGOT_RUNTIME_CHAT_BUILTINS_H_
