// Jinja's operators, subscripts and attributes.

#ifndef INGOT_RUNTIME_CHAT_OPERATORS_H_
#define INGOT_RUNTIME_CHAT_OPERATORS_H_

#include <string_view>

#include "runtime/chat/value.h"

namespace ingot::chat_internal {

// `operation` is one of + - * // %.
Value Arithmetic(Context& context, std::string_view operation,
                 const Value& left, const Value& right);

// `operation` is one of == != < <= > >= in, or "not in".
bool Compare(Context& context, std::string_view operation, const Value& left,
             const Value& right);

Value GetAttribute(Context& context, const Value& object,
                   std::string_view name);
Value GetItem(Context& context, const Value& object, const Value& key);

// A bound that is left out is None.
Value Slice(Context& context, const Value& object, const Value& start,
            const Value& stop, const Value& step);

}  // namespace ingot::chat_internal

#endif  // INGOT_RUNTIME_CHAT_OPERATORS_H_
