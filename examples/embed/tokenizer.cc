#include "examples/embed/tokenizer.h"

#include <algorithm>
#include <string>

#include "examples/embed/tables.h"
#include "examples/embed/words.h"

namespace embed {
namespace {

constexpr size_t kMaxWordCharacters = 100;

// Returns the special token that `text` starts with, or an empty view.
std::string_view SpecialTokenAtStart(std::string_view text) {
  for (const std::string_view token :
       {"[CLS]", "[MASK]", "[PAD]", "[SEP]", "[UNK]"}) {
    if (text.starts_with(token)) return token;
  }
  return {};
}

size_t CountCharacters(std::string_view word) {
  return word.size() - std::ranges::count_if(word, IsContinuation);
}

}  // namespace

Tokenizer::Tokenizer() {
  int64_t id = 0;
  for (size_t start = 0; start < kVocabulary.size();) {
    const size_t end =
        std::min(kVocabulary.find('\n', start), kVocabulary.size());
    ids_.emplace(kVocabulary.substr(start, end - start), id++);
    start = end + 1;
  }
}

std::vector<int64_t> Tokenizer::Encode(std::string_view text) const {
  std::vector<int64_t> ids = {ids_.at("[CLS]")};
  size_t plain_start = 0;
  for (size_t at = text.find('['); at != std::string_view::npos;
       at = text.find('[', at + 1)) {
    const std::string_view special = SpecialTokenAtStart(text.substr(at));
    if (special.empty()) continue;
    AppendPlainText(text.substr(plain_start, at - plain_start), ids);
    ids.push_back(ids_.at(special));
    plain_start = at + special.size();
  }
  AppendPlainText(text.substr(plain_start), ids);
  ids.resize(std::min(ids.size(), kMaxTokens - 1));
  ids.push_back(ids_.at("[SEP]"));
  return ids;
}

void Tokenizer::AppendPlainText(std::string_view text,
                                std::vector<int64_t>& ids) const {
  for (const std::string& word : SplitWords(text)) {
    const std::vector<int64_t> pieces = Pieces(word);
    ids.insert(ids.end(), pieces.begin(), pieces.end());
  }
}

std::vector<int64_t> Tokenizer::Pieces(std::string_view word) const {
  const int64_t unknown = ids_.at("[UNK]");
  if (CountCharacters(word) > kMaxWordCharacters) return {unknown};

  std::vector<int64_t> pieces;
  while (!word.empty()) {
    const std::string_view prefix = pieces.empty() ? "" : "##";
    std::string piece = std::string(prefix).append(word);
    while (piece.size() > prefix.size() && !ids_.contains(piece)) {
      piece.pop_back();
    }
    if (piece.size() == prefix.size()) return {unknown};
    pieces.push_back(ids_.at(piece));
    word.remove_prefix(piece.size() - prefix.size());
  }
  return pieces;
}

}  // namespace embed
