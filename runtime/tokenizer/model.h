// The algorithms that turn one word into ids: WordPiece, BPE and Unigram.

#ifndef INGOT_RUNTIME_TOKENIZER_MODEL_H_
#define INGOT_RUNTIME_TOKENIZER_MODEL_H_

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "runtime/status.h"
#include "runtime/tokenizer/tables.h"

namespace ingot::tokenizer_internal {

using Ids = std::vector<int64_t>;

class Model {
 public:
  explicit Model(Reader& reader)
      : tokens_(reader), unknown_(reader.Number()), bytes_(reader.List()) {}
  virtual ~Model() = default;

  // `word` is not empty.
  virtual Status Append(std::string_view word, Ids& ids) const = 0;

  const Trie& tokens() const { return tokens_; }

 protected:
  uint32_t unknown() const { return unknown_; }

  // Spells `text` in tokens such as <0x41>, if the model has all that it needs.
  bool AppendBytes(std::string_view text, Ids& ids) const {
    for (const uint8_t byte : text) {
      if (bytes_[byte] == kNone) return false;
    }
    for (const uint8_t byte : text) ids.push_back(bytes_[byte]);
    return true;
  }

 private:
  Trie tokens_;
  uint32_t unknown_;
  Array<uint32_t> bytes_;
};

std::unique_ptr<const Model> ReadWordPiece(Reader& reader);
std::unique_ptr<const Model> ReadBpe(Reader& reader);
std::unique_ptr<const Model> ReadUnigram(Reader& reader);

}  // namespace ingot::tokenizer_internal

#endif  // INGOT_RUNTIME_TOKENIZER_MODEL_H_
