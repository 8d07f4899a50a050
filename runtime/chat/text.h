// The methods of Python's str, on valid UTF-8.

#ifndef INGOT_RUNTIME_CHAT_TEXT_H_
#define INGOT_RUNTIME_CHAT_TEXT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::chat_internal {

enum class Ends : uint8_t { kLeft, kRight, kBoth };
enum class Case : uint8_t { kLower, kUpper, kCapitalized, kTitle, kJinjaTitle };

int64_t CountCharacters(std::string_view text);

// Without `characters`, it strips Unicode's whitespace.
std::string_view Strip(std::string_view text, Ends ends,
                       const std::optional<std::string>& characters = {});

// An empty `separator` stands for runs of whitespace. Here and in Replace, a
// negative `limit` is none.
std::vector<std::string_view> Split(std::string_view text,
                                    std::string_view separator, int64_t limit);

std::string Replace(std::string_view text, std::string_view from,
                    std::string_view to, int64_t limit);

// Gives nothing unless `text` is ASCII.
std::optional<std::string> ChangeCase(std::string_view text, Case wanted);

}  // namespace ingot::chat_internal

#endif  // INGOT_RUNTIME_CHAT_TEXT_H_
