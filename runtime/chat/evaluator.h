// Runs a template's tree.

#ifndef INGOT_RUNTIME_CHAT_EVALUATOR_H_
#define INGOT_RUNTIME_CHAT_EVALUATOR_H_

#include <string>

#include "runtime/chat/tree.h"
#include "runtime/chat/value.h"
#include "runtime/status.h"

namespace ingot::chat_internal {

// `inputs` is a dict with a value for each kInput.
Result<std::string> Evaluate(const Tree& tree, const Value& inputs);

}  // namespace ingot::chat_internal

#endif  // INGOT_RUNTIME_CHAT_EVALUATOR_H_
