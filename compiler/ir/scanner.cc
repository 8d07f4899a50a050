#include "compiler/ir/scanner.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "compiler/base/error.h"
#include "compiler/base/text.h"
#include "runtime/weights/json.h"

namespace ingot::ir {
namespace {

bool IsWordCharacter(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

}  // namespace

char Scanner::Peek() {
  while (position_ < text_.size()) {
    const char c = text_[position_];
    if (c == '#') {
      position_ = std::min(text_.find('\n', position_), text_.size());
    } else if (std::isspace(static_cast<unsigned char>(c)) != 0) {
      ++position_;
    } else {
      return c;
    }
  }
  return 0;
}

bool Scanner::AtEnd() { return Peek() == 0 && position_ == text_.size(); }

bool Scanner::Accept(std::string_view token) {
  Peek();
  if (!text_.substr(position_).starts_with(token)) return false;
  const size_t end = position_ + token.size();
  if (IsWordCharacter(token.back()) && end < text_.size() &&
      IsWordCharacter(text_[end])) {
    return false;
  }
  position_ = end;
  return true;
}

void Scanner::Expect(std::string_view token) {
  if (!Accept(token)) Fail(Cat("expected `", token, "`"));
}

std::string Scanner::Word() {
  Peek();
  const size_t start = position_;
  while (position_ < text_.size() && IsWordCharacter(text_[position_])) {
    ++position_;
  }
  if (position_ == start) Fail("expected a name");
  return std::string(text_.substr(start, position_ - start));
}

int64_t Scanner::Integer() {
  Peek();
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text_.data() + position_,
                                            text_.data() + text_.size(), value);
  if (error != std::errc()) Fail("expected a 64-bit integer");
  position_ = end - text_.data();
  return value;
}

std::string Scanner::Quoted() {
  Expect("\"");
  const size_t start = position_ - 1;
  size_t end = position_;
  while (end < text_.size() && text_[end] != '"') {
    end += text_[end] == '\\' ? 2 : 1;
  }
  if (end >= text_.size()) Fail("unterminated text");
  auto json = internal::Json::Parse(text_.substr(start, end + 1 - start));
  if (!json) Fail("unknown escape");
  position_ = end + 1;
  return std::move(json->text);
}

void Scanner::Fail(const std::string& message) const {
  const auto line = std::ranges::count(text_.substr(0, position_), '\n') + 1;
  throw UserError(Cat("IR line ", line, ": ", message));
}

}  // namespace ingot::ir
