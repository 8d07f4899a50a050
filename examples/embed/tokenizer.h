#ifndef EXAMPLES_EMBED_TOKENIZER_H_
#define EXAMPLES_EMBED_TOKENIZER_H_

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace embed {

// BERT's uncased WordPiece tokenizer, over the vocabulary that is linked in.
class Tokenizer {
 public:
  // Where sentence-transformers truncates this model's input.
  static constexpr size_t kMaxTokens = 256;

  Tokenizer();

  // Returns [CLS], the tokens of `text`, and [SEP]: kMaxTokens ids at most.
  std::vector<int64_t> Encode(std::string_view text) const;

 private:
  void AppendPlainText(std::string_view text, std::vector<int64_t>& ids) const;

  // Greedily takes the longest known piece. A word that cannot be covered
  // becomes one [UNK].
  std::vector<int64_t> Pieces(std::string_view word) const;

  std::unordered_map<std::string_view, int64_t> ids_;
};

}  // namespace embed

#endif  // EXAMPLES_EMBED_TOKENIZER_H_
