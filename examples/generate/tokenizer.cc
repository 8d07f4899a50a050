#include "examples/generate/tokenizer.h"

#include <algorithm>
#include <bit>
#include <iterator>

#include "examples/generate/tables.h"

namespace generate {
namespace {

struct Character {
  size_t length;
  Kind kind;
};

Character FirstOf(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t ones = std::countl_one(lead);
  if (ones == 1 || ones > std::min<size_t>(text.size(), 4)) {
    return {1, Kind::kOther};
  }
  char32_t point = lead & (0x7F >> ones);
  for (size_t i = 1; i < ones; ++i) point = (point << 6) | (text[i] & 0x3F);
  const auto after = std::ranges::upper_bound(kRuns, point, {}, &Run::first);
  return {std::max<size_t>(ones, 1), std::prev(after)->kind};
}

// A word is a contraction, or a run of one kind that may follow one space.
size_t WordLength(std::string_view text) {
  for (const std::string_view ending :
       {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"}) {
    if (text.starts_with(ending)) return ending.size();
  }
  size_t end = text.size() > 1 && text[0] == ' ' ? 1 : 0;
  const Kind kind = FirstOf(text.substr(end)).kind;
  size_t last = 0;
  while (end < text.size() && FirstOf(text.substr(end)).kind == kind) {
    last = end;
    end += FirstOf(text.substr(end)).length;
  }
  // White space leaves its last character to the word after it.
  return kind == Kind::kSpace && end < text.size() && last > 0 ? last : end;
}

}  // namespace

Tokenizer::Tokenizer() {
  for (const uint8_t byte : kBytes) {
    token_of_byte_[byte] = std::ssize(texts_);
    texts_.emplace_back(1, static_cast<char>(byte));
  }
  for (size_t i = 0; i < kMerges.size(); i += 2) {
    merged_[{kMerges[i], kMerges[i + 1]}] = std::ssize(texts_);
    texts_.push_back(texts_[kMerges[i]] + texts_[kMerges[i + 1]]);
  }
}

std::vector<int64_t> Tokenizer::Encode(std::string_view text) const {
  std::vector<int64_t> tokens;
  while (!text.empty()) {
    const size_t length = WordLength(text);
    AppendWord(text.substr(0, length), tokens);
    text.remove_prefix(length);
  }
  return tokens;
}

// Merges the pair that was learned first, until none is left.
void Tokenizer::AppendWord(std::string_view word,
                           std::vector<int64_t>& tokens) const {
  const auto start = std::ssize(tokens);
  for (const char byte : word) {
    tokens.push_back(token_of_byte_[static_cast<uint8_t>(byte)]);
  }
  while (true) {
    int64_t best = INT64_MAX;
    int64_t place = 0;
    for (int64_t i = start; i + 1 < std::ssize(tokens); ++i) {
      const auto found = merged_.find({tokens[i], tokens[i + 1]});
      if (found == merged_.end() || found->second >= best) continue;
      best = found->second;
      place = i;
    }
    if (best == INT64_MAX) return;
    tokens[place] = best;
    tokens.erase(tokens.begin() + place + 1);
  }
}

}  // namespace generate
