// Splits IR text into tokens.

#ifndef COMPILER_IR_SCANNER_H_
#define COMPILER_IR_SCANNER_H_

#include <cstdint>
#include <string>
#include <string_view>

namespace ingot::ir {

class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  // The next character that is not space or comment; 0 at the end.
  char Peek();
  bool AtEnd();
  // Consumes `token` if it is next. A word must match whole.
  bool Accept(std::string_view token);
  void Expect(std::string_view token);
  std::string Word();
  int64_t Integer();
  std::string Quoted();  // As in JSON.

  [[noreturn]] void Fail(const std::string& message) const;

 private:
  std::string_view text_;
  size_t position_ = 0;
};

}  // namespace ingot::ir

#endif  // COMPILER_IR_SCANNER_H_
