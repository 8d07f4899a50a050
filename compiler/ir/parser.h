// Reads the text form. Malformed text throws UserError with its line.

#ifndef COMPILER_IR_PARSER_H_
#define COMPILER_IR_PARSER_H_

#include <string_view>
#include <vector>

#include "compiler/ir/ir.h"

namespace ingot::ir {

// Checks syntax and scoping; Verify checks the rest.
Module ParseModule(std::string_view text);

// `s0` names symbols[0].
Size ParseSize(std::string_view text, const std::vector<Size>& symbols);

}  // namespace ingot::ir

#endif  // COMPILER_IR_PARSER_H_
