// Numbers and names as people read them.

#ifndef COMPILER_INSPECT_FORMATTING_H_
#define COMPILER_INSPECT_FORMATTING_H_

#include <cstdint>
#include <string>
#include <string_view>

namespace ingot::inspect {

std::string FormatBytes(int64_t bytes);
std::string FormatSeconds(double seconds);
std::string FormatPercent(double part, double whole);
// With control characters spelled out, so that a name stays on its line.
std::string Printable(std::string_view text);

}  // namespace ingot::inspect

#endif  // COMPILER_INSPECT_FORMATTING_H_
