// `ingot compare`: what quantisation costs a program's results, and where.

#ifndef TOOLS_CLI_COMPARE_COMMAND_H_
#define TOOLS_CLI_COMPARE_COMMAND_H_

#include <string>

#include "tools/cli/calling.h"

namespace ingot::cli {

struct CompareOptions : CallOptions {
  std::string reference;  // The same model, built without quantisation.
  int top = 10;           // How many weights to list.
};

// Prints the report. Throws UserError.
void Compare(const CompareOptions& options);

}  // namespace ingot::cli

#endif  // TOOLS_CLI_COMPARE_COMMAND_H_
