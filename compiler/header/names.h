// Makes users' names and texts safe to put in C++ source.

#ifndef COMPILER_HEADER_NAMES_H_
#define COMPILER_HEADER_NAMES_H_

#include <set>
#include <string>
#include <string_view>
#include <utility>

namespace ingot::header {

// Leaves a valid name alone, unless it is a keyword, a common macro or
// reserved.
std::string Identifier(std::string_view name);

// The same, but a name in capitals, as any header's macros have, is altered
// too.
std::string MemberName(std::string_view name);

// "prefill_step" gives "PrefillStep".
std::string CamelCase(std::string_view identifier);

// Hands out identifiers that differ from one another and from those taken.
class Scope {
 public:
  explicit Scope(std::set<std::string> taken) : taken_(std::move(taken)) {}

  std::string Declare(std::string_view name);

 private:
  std::set<std::string> taken_;
};

// One line that cannot end a `//` comment or carry it on to the next line.
std::string CommentText(std::string_view text);

}  // namespace ingot::header

#endif  // COMPILER_HEADER_NAMES_H_
