// Checks the rules of docs/ir.md.

#ifndef COMPILER_IR_VERIFIER_H_
#define COMPILER_IR_VERIFIER_H_

#include <optional>
#include <string>

#include "compiler/ir/ir.h"

namespace ingot::ir {

// Describes the first node that breaks a rule, if one does.
std::optional<std::string> FindViolation(const Module& module);

}  // namespace ingot::ir

#endif  // COMPILER_IR_VERIFIER_H_
