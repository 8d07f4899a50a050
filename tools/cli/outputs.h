// Where commands put their results.

#ifndef TOOLS_CLI_OUTPUTS_H_
#define TOOLS_CLI_OUTPUTS_H_

#include <string>
#include <vector>

namespace ingot::cli {

// Throws UserError if writing `output` would destroy one of `inputs`.
void RequireDistinct(const std::string& output,
                     const std::vector<std::string>& inputs);

void Print(const std::string& text);

}  // namespace ingot::cli

#endif  // TOOLS_CLI_OUTPUTS_H_
