#ifndef EXAMPLES_EMBED_WORDS_H_
#define EXAMPLES_EMBED_WORDS_H_

#include <string>
#include <string_view>
#include <vector>

namespace embed {

// Splits UTF-8 text into lower-case words without accents, as uncased BERT
// does. Each punctuation mark and ideograph is a word. Malformed bytes are
// dropped.
std::vector<std::string> SplitWords(std::string_view text);

// Whether `byte` is inside a UTF-8 character, not at the start of one.
inline bool IsContinuation(char byte) { return (byte & 0xC0) == 0x80; }

}  // namespace embed

#endif  // EXAMPLES_EMBED_WORDS_H_
