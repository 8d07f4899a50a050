#include "compiler/ir/scanner.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "compiler/base/error.h"
#include "compiler/base/text.h"

namespace ingot::ir {
namespace {

bool IsWordCharacter(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

void AppendUtf8(uint32_t code, std::string& text) {
  if (code < 0x80) {
    text += static_cast<char>(code);
    return;
  }
  const int tail = 1 + (code >= 0x800 ? 1 : 0) + (code >= 0x10000 ? 1 : 0);
  text += static_cast<char>((0xFF80 >> tail) | (code >> (6 * tail)));
  for (int i = tail - 1; i >= 0; --i) {
    text += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3F));
  }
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

uint32_t Scanner::CodeUnit() {
  const std::string digits(text_.substr(position_, 4));
  uint32_t unit = 0;
  const char* const last = digits.data() + digits.size();
  if (digits.size() != 4 ||
      std::from_chars(digits.data(), last, unit, 16).ptr != last) {
    Fail("expected four hexadecimal digits");
  }
  position_ += 4;
  return unit;
}

std::string Scanner::Quoted() {
  constexpr std::string_view kEscapes = "\"\\/bfnrt";
  constexpr std::string_view kEscaped = "\"\\/\b\f\n\r\t";
  Expect("\"");
  std::string text;
  while (position_ < text_.size()) {
    const char c = text_[position_++];
    if (c == '"') return text;
    if (c != '\\' || position_ == text_.size()) {
      text += c;
      continue;
    }
    const char escape = text_[position_++];
    if (const size_t i = kEscapes.find(escape); i != std::string_view::npos) {
      text += kEscaped[i];
      continue;
    }
    if (escape != 'u') Fail("unknown escape");
    uint32_t code = CodeUnit();
    if (code >> 10 == 0x36 && text_.substr(position_).starts_with("\\u")) {
      position_ += 2;
      code = 0x10000 + ((code & 0x3FF) << 10) + (CodeUnit() & 0x3FF);
    }
    AppendUtf8(code, text);
  }
  Fail("unterminated text");
}

void Scanner::Fail(const std::string& message) const {
  const auto line = std::ranges::count(text_.substr(0, position_), '\n') + 1;
  throw UserError(Cat("IR line ", line, ": ", message));
}

std::string Quote(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string quoted = "\"";
  for (const char c : text) {
    if (static_cast<unsigned char>(c) < 0x20) {
      quoted += Cat("\\u00", kDigits[c / 16], kDigits[c % 16]);
      continue;
    }
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += c;
  }
  return quoted + '"';
}

}  // namespace ingot::ir
