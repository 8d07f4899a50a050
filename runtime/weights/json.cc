#include "runtime/weights/json.h"

#include <algorithm>
#include <charconv>

namespace ingot::internal {
namespace {

constexpr int kMaxDepth = 256;

void AppendUtf8(std::string& text, uint32_t point) {
  if (point < 0x80) {
    text += static_cast<char>(point);
    return;
  }
  const int trailing =
      1 + (point >= 0x800 ? 1 : 0) + (point >> 16 != 0 ? 1 : 0);
  text += static_cast<char>((0xff80 >> trailing) | (point >> (6 * trailing)));
  for (int i = trailing - 1; i >= 0; --i) {
    text += static_cast<char>(0x80 | ((point >> (6 * i)) & 0x3f));
  }
}

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  bool Document(Json* value) {
    if (!Value(value, 0)) return false;
    SkipSpace();
    return rest_.empty();
  }

 private:
  void SkipSpace() {
    rest_.remove_prefix(
        std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool TakeExactly(std::string_view token) {
    if (rest_.substr(0, token.size()) != token) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  bool Take(std::string_view token) {
    SkipSpace();
    return TakeExactly(token);
  }

  // NOLINTBEGIN(misc-no-recursion): bounded by kMaxDepth.
  bool Value(Json* value, int depth) {
    if (depth > kMaxDepth) return false;
    if (Take("{")) return Items(value, Json::Kind::kObject, "}", depth);
    if (Take("[")) return Items(value, Json::Kind::kArray, "]", depth);
    if (!Take("\"")) return Literal(&value->text);
    value->kind = Json::Kind::kString;
    return RestOfString(&value->text);
  }

  bool Items(Json* value, Json::Kind kind, std::string_view close, int depth) {
    value->kind = kind;
    if (Take(close)) return true;
    do {
      Json& item = value->items.emplace_back();
      if (kind == Json::Kind::kObject &&
          !(Take("\"") && RestOfString(&item.key) && Take(":"))) {
        return false;
      }
      if (!Value(&item, depth + 1)) return false;
    } while (Take(","));
    return Take(close);
  }
  // NOLINTEND(misc-no-recursion)

  bool Literal(std::string* text) {
    // Python writes the last three, though JSON lacks them.
    for (const char* word :
         {"true", "false", "null", "NaN", "Infinity", "-Infinity"}) {
      if (TakeExactly(word)) {
        *text = word;
        return true;
      }
    }
    *text = rest_.substr(0, rest_.find_first_not_of("0123456789+-.eE"));
    rest_.remove_prefix(text->size());
    return !text->empty();
  }

  bool RestOfString(std::string* text) {
    for (;;) {
      const size_t stop = rest_.find_first_of("\"\\");
      if (stop == std::string_view::npos) return false;
      *text += rest_.substr(0, stop);
      rest_.remove_prefix(stop);
      if (TakeExactly("\"")) return true;
      if (!Escape(text)) return false;
    }
  }

  bool CodeUnit(uint32_t* unit) {
    if (!TakeExactly("\\u") || rest_.size() < 4) return false;
    const char* end = rest_.data() + 4;
    const bool valid = std::from_chars(end - 4, end, *unit, 16).ptr == end;
    rest_.remove_prefix(4);
    return valid;
  }

  bool Escape(std::string* text) {
    constexpr std::string_view kLetters = "\"\\/bfnrt";
    constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
    if (rest_.size() < 2) return false;
    if (const size_t i = kLetters.find(rest_[1]); i != std::string_view::npos) {
      *text += kMeanings[i];
      rest_.remove_prefix(2);
      return true;
    }
    uint32_t point = 0;
    if (!CodeUnit(&point)) return false;
    if ((point & 0xfc00) == 0xd800) {
      uint32_t low = 0;
      if (!CodeUnit(&low) || (low & 0xfc00) != 0xdc00) return false;
      point = 0x10000 + ((point & 0x3ff) << 10) + (low & 0x3ff);
    }
    AppendUtf8(*text, point);
    return true;
  }

  std::string_view rest_;
};

}  // namespace

std::optional<Json> Json::Parse(std::string_view text) {
  Json value;
  if (!Parser(text).Document(&value)) return std::nullopt;
  return value;
}

const Json* Json::Find(std::string_view member) const {
  if (kind != Kind::kObject) return nullptr;
  for (const Json& item : items) {
    if (item.key == member) return &item;
  }
  return nullptr;
}

std::optional<int64_t> Json::AsInteger() const {
  const char* end = text.data() + text.size();
  int64_t value = 0;
  const auto read = std::from_chars(text.data(), end, value);
  if (kind != Kind::kLiteral || read.ec != std::errc() || read.ptr != end) {
    return std::nullopt;
  }
  return value;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by kMaxDepth.
bool Json::operator==(const Json& other) const {
  return kind == other.kind && text == other.text && key == other.key &&
         items == other.items;
}

std::string QuoteJson(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string quoted = "\"";
  for (const char letter : text) {
    const auto byte = static_cast<uint8_t>(letter);
    if (byte < 0x20) {
      quoted += {'\\', 'u', '0', '0', kDigits[byte >> 4], kDigits[byte & 15]};
      continue;
    }
    if (letter == '"' || letter == '\\') quoted += '\\';
    quoted += letter;
  }
  return quoted + "\"";
}

}  // namespace ingot::internal
