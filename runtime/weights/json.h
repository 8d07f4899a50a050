// A small JSON reader, so that loading weights needs no library.

#ifndef INGOT_RUNTIME_WEIGHTS_JSON_H_
#define INGOT_RUNTIME_WEIGHTS_JSON_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::internal {

struct Json {
  enum class Kind : uint8_t { kLiteral, kString, kArray, kObject };

  // Nothing if the text is malformed, or nests over 256 deep.
  static std::optional<Json> Parse(std::string_view text);

  // The member of an object, or null.
  const Json* Find(std::string_view member) const;
  std::optional<int64_t> AsInteger() const;

  bool operator==(const Json& other) const;

  Kind kind = Kind::kLiteral;
  // A string's value in UTF-8; or a number, true, false or null as written.
  std::string text;
  std::string key;  // If this is a member of an object.
  std::vector<Json> items;
};

// `text` as a JSON string.
std::string QuoteJson(std::string_view text);

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_WEIGHTS_JSON_H_
