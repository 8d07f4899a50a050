// GPT-2's byte-pair encoding.

#ifndef EXAMPLES_GENERATE_TOKENIZER_H_
#define EXAMPLES_GENERATE_TOKENIZER_H_

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace generate {

class Tokenizer {
 public:
  Tokenizer();

  // `text` is UTF-8. Other bytes count as punctuation.
  std::vector<int64_t> Encode(std::string_view text) const;

  // The token's bytes, which may be only a part of a character.
  const std::string& Text(int64_t token) const { return texts_.at(token); }

 private:
  void AppendWord(std::string_view word, std::vector<int64_t>& tokens) const;

  std::vector<std::string> texts_;
  std::array<int64_t, 256> token_of_byte_{};
  std::map<std::pair<int64_t, int64_t>, int64_t> merged_;
};

}  // namespace generate

#endif  // EXAMPLES_GENERATE_TOKENIZER_H_
