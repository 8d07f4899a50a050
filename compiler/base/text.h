// String building.

#ifndef COMPILER_BASE_TEXT_H_
#define COMPILER_BASE_TEXT_H_

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace ingot {

template <typename Part>
void AppendPart(std::string& text, const Part& part) {
  if constexpr (std::is_integral_v<Part> && !std::is_same_v<Part, char>) {
    text += std::to_string(part);
  } else {
    text += part;
  }
}

template <typename... Parts>
std::string Cat(const Parts&... parts) {
  std::string text;
  (AppendPart(text, parts), ...);
  return text;
}

inline std::string Join(const std::vector<std::string>& parts,
                        std::string_view separator = ", ") {
  std::string text;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) text += separator;
    text += parts[i];
  }
  return text;
}

// As C++ source: in quotes, with exactly the text's bytes.
inline std::string StringLiteral(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    const bool is_letter = (c | 32) >= 'a' && (c | 32) <= 'z';
    if (is_letter || (c >= '0' && c <= '9') || c == '.' || c == '_' ||
        c == ' ') {
      result += c;
    } else {
      result += Cat('\\', byte >> 6, (byte >> 3) & 7, byte & 7);
    }
  }
  return result + '"';
}

}  // namespace ingot

#endif  // COMPILER_BASE_TEXT_H_
