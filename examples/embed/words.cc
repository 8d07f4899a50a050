#include "examples/embed/words.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "examples/embed/tables.h"

namespace embed {
namespace {

constexpr char32_t kMalformed = 0xFFFD;  // Listed in kDropped.

// Removes the first character of `text`, which is not empty, and returns it.
char32_t TakeCharacter(std::string_view& text) {
  const auto lead = static_cast<unsigned char>(text.front());
  text.remove_prefix(1);
  const int length = std::countl_one(lead);
  if (length == 0) return lead;
  if (length == 1 || length > 4) return kMalformed;

  char32_t point = lead & (0x7F >> length);
  for (int i = 1; i < length; ++i) {
    if (text.empty() || !IsContinuation(text.front())) return kMalformed;
    point = point << 6 | (text.front() & 0x3F);
    text.remove_prefix(1);
  }
  constexpr char32_t kSmallestOfLength[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = point >= 0xD800 && point <= 0xDFFF;
  if (point < kSmallestOfLength[length] || point > 0x10FFFF || surrogate) {
    return kMalformed;
  }
  return point;
}

void AppendUtf8(char32_t point, std::string& text) {
  const int tail = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
  constexpr char32_t kLeadBits[] = {0, 0xC0, 0xE0, 0xF0};
  text += static_cast<char>(kLeadBits[tail] | point >> (6 * tail));
  for (int i = tail - 1; i >= 0; --i) {
    text += static_cast<char>(0x80 | (point >> (6 * i) & 0x3F));
  }
}

bool Contains(std::span<const Range> ranges, char32_t point) {
  const auto range = std::ranges::lower_bound(ranges, point, {}, &Range::last);
  return range != ranges.end() && range->first <= point;
}

std::u32string Normalize(std::string_view text) {
  std::u32string normal;
  while (!text.empty()) {
    const char32_t point = TakeCharacter(text);
    if (Contains(kDropped, point)) continue;
    const bool ideograph = Contains(kIdeographs, point);
    if (ideograph) normal += U' ';
    const auto replacement =
        std::ranges::lower_bound(kReplacements, point, {}, &Replacement::from);
    if (replacement != kReplacements.end() && replacement->from == point) {
      normal += replacement->to;
    } else {
      normal += point;
    }
    if (ideograph) normal += U' ';
  }
  return normal;
}

}  // namespace

std::vector<std::string> SplitWords(std::string_view text) {
  std::vector<std::string> words;
  std::string word;
  const auto end_word = [&] {
    if (!word.empty()) words.push_back(std::exchange(word, {}));
  };
  for (const char32_t point : Normalize(text)) {
    if (point == U' ') {
      end_word();
    } else if (Contains(kPunctuation, point)) {
      end_word();
      AppendUtf8(point, word);
      end_word();
    } else {
      AppendUtf8(point, word);
    }
  }
  end_word();
  return words;
}

}  // namespace embed
