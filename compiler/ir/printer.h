// Writes the text form, numbering values and symbols in order of definition.

#ifndef COMPILER_IR_PRINTER_H_
#define COMPILER_IR_PRINTER_H_

#include <string>

#include "compiler/ir/ir.h"

namespace ingot::ir {

struct PrintOptions {
  // Without the symbols' ranges the text does not parse.
  bool ranges = true;
};

std::string ToString(const Module& module, PrintOptions options = {});
std::string ToString(const Type& type);

}  // namespace ingot::ir

#endif  // COMPILER_IR_PRINTER_H_
