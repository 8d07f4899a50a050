// Reading, writing and checking UTF-8.

#ifndef INGOT_RUNTIME_TOKENIZER_UTF8_H_
#define INGOT_RUNTIME_TOKENIZER_UTF8_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace ingot::tokenizer_internal {

struct Char {
  uint32_t code;
  size_t size;
};

inline bool IsContinuation(char byte) { return (byte & 0xC0) == 0x80; }

// The character that starts at `at` in valid text.
inline Char CharAt(std::string_view text, size_t at) {
  const auto lead = static_cast<uint8_t>(text[at]);
  if (lead < 0x80) return {lead, 1};
  const size_t size = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  uint32_t code = lead & (0x7F >> size);
  for (size_t i = 1; i < size; ++i) code = code << 6 | (text[at + i] & 0x3F);
  return {code, size};
}

// The character that ends just before `end` in valid text.
inline Char CharBefore(std::string_view text, size_t end) {
  size_t at = end - 1;
  while (IsContinuation(text[at])) --at;
  return CharAt(text, at);
}

inline void AppendChar(uint32_t code, std::string& text) {
  if (code < 0x80) return text.push_back(static_cast<char>(code));
  const int rest = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text.push_back(static_cast<char>(0xFF80 >> rest | code >> 6 * rest));
  for (int i = rest - 1; i >= 0; --i) {
    text.push_back(static_cast<char>(0x80 | (code >> 6 * i & 0x3F)));
  }
}

// How far any bytes are valid UTF-8.
struct Validity {
  size_t valid;  // The length of the longest valid prefix.
  // The bytes after it that one U+FFFD stands for, by Unicode's recommendation.
  size_t broken;
  bool unfinished;  // Whether more bytes could still make those a character.
};

inline Validity CheckUtf8(std::string_view bytes) {
  for (size_t at = 0; at < bytes.size();) {
    const auto lead = static_cast<uint8_t>(bytes[at]);
    if (lead < 0x80) {
      ++at;
      continue;
    }
    if (lead < 0xC2 || lead > 0xF4) return {at, 1, false};
    const size_t size = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    // These exclude overlong forms, surrogates, and all beyond U+10FFFF.
    uint8_t low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    uint8_t high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    for (size_t i = 1; i < size; ++i, low = 0x80, high = 0xBF) {
      if (at + i == bytes.size()) return {at, i, true};
      const auto next = static_cast<uint8_t>(bytes[at + i]);
      if (next < low || next > high) return {at, i, false};
    }
    at += size;
  }
  return {bytes.size(), 0, false};
}

}  // namespace ingot::tokenizer_internal

#endif  // INGOT_RUNTIME_TOKENIZER_UTF8_H_
