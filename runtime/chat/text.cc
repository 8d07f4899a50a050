#include "runtime/chat/text.h"

#include "runtime/tokenizer/utf8.h"

namespace ingot::chat_internal {
namespace {

using tokenizer_internal::Char;
using tokenizer_internal::CharAt;
using tokenizer_internal::CharBefore;

constexpr size_t kNowhere = std::string_view::npos;

// As str.isspace.
bool IsSpace(uint32_t code) {
  return (code >= 0x09 && code <= 0x0D) || (code >= 0x1C && code <= 0x20) ||
         code == 0x85 || code == 0xA0 || code == 0x1680 ||
         (code >= 0x2000 && code <= 0x200A) || code == 0x2028 ||
         code == 0x2029 || code == 0x202F || code == 0x205F || code == 0x3000;
}

bool IsLetter(char ascii) {
  return (ascii | 0x20) >= 'a' && (ascii | 0x20) <= 'z';
}

std::vector<std::string_view> SplitAtSpaces(std::string_view text,
                                            int64_t limit) {
  std::vector<std::string_view> parts;
  while (!(text = Strip(text, Ends::kLeft)).empty()) {
    size_t end = limit == static_cast<int64_t>(parts.size()) ? text.size() : 0;
    while (end < text.size() && !IsSpace(CharAt(text, end).code)) {
      end += CharAt(text, end).size;
    }
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end);
  }
  return parts;
}

// Whether the letter after `before` is a capital.
bool IsCapital(std::string_view before, Case wanted) {
  if (wanted == Case::kLower || wanted == Case::kUpper) {
    return wanted == Case::kUpper;
  }
  if (before.empty()) return true;
  if (wanted == Case::kTitle) return !IsLetter(before.back());
  return wanted == Case::kJinjaTitle &&
         (IsSpace(before.back()) ||
          std::string_view("-({[<").find(before.back()) != kNowhere);
}

}  // namespace

int64_t CountCharacters(std::string_view text) {
  int64_t count = 0;
  for (const char byte : text) {
    count += !tokenizer_internal::IsContinuation(byte);
  }
  return count;
}

std::string_view Strip(std::string_view text, Ends ends,
                       const std::optional<std::string>& characters) {
  const auto goes = [&](Char character, size_t at) {
    if (!characters) return IsSpace(character.code);
    return characters->find(text.substr(at, character.size)) != kNowhere;
  };
  while (ends != Ends::kRight && !text.empty()) {
    const Char first = CharAt(text, 0);
    if (!goes(first, 0)) break;
    text.remove_prefix(first.size);
  }
  while (ends != Ends::kLeft && !text.empty()) {
    const Char last = CharBefore(text, text.size());
    if (!goes(last, text.size() - last.size)) break;
    text.remove_suffix(last.size);
  }
  return text;
}

std::vector<std::string_view> Split(std::string_view text,
                                    std::string_view separator, int64_t limit) {
  if (separator.empty()) return SplitAtSpaces(text, limit);
  std::vector<std::string_view> parts;
  while (limit != static_cast<int64_t>(parts.size())) {
    const size_t end = text.find(separator);
    if (end == kNowhere) break;
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + separator.size());
  }
  parts.push_back(text);
  return parts;
}

std::string Replace(std::string_view text, std::string_view from,
                    std::string_view to, int64_t limit) {
  std::string result;
  for (int64_t done = 0; done != limit; ++done) {
    const size_t at = text.find(from);
    if (at == kNowhere) break;
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
    if (!from.empty()) continue;
    // The empty string is found before each character, and at the end.
    if (text.empty()) break;
    const size_t size = CharAt(text, 0).size;
    result.append(text.substr(0, size));
    text.remove_prefix(size);
  }
  return result.append(text);
}

std::optional<std::string> ChangeCase(std::string_view text, Case wanted) {
  std::string result(text);
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] & 0x80) return std::nullopt;
    if (!IsLetter(text[i])) continue;
    const bool capital = IsCapital(text.substr(0, i), wanted);
    result[i] = static_cast<char>(capital ? text[i] & ~0x20 : text[i] | 0x20);
  }
  return result;
}

}  // namespace ingot::chat_internal
