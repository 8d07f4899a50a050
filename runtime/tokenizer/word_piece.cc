// WordPiece takes the longest token that fits, again and again.

#include <algorithm>
#include <cstddef>

#include "runtime/tokenizer/model.h"
#include "runtime/tokenizer/utf8.h"

namespace ingot::tokenizer_internal {
namespace {

class WordPiece : public Model {
 public:
  explicit WordPiece(Reader& reader)
      : Model(reader),
        continuation_(tokens().Walk(reader.Text())),
        most_chars_(reader.Number()) {}

  Status Append(std::string_view word, Ids& ids) const override {
    const size_t before = ids.size();
    if (!AppendPieces(word, ids)) {
      ids.resize(before);
      ids.push_back(unknown());
    }
    return {};
  }

 private:
  bool AppendPieces(std::string_view word, Ids& ids) const {
    const size_t chars =
        word.size() - std::count_if(word.begin(), word.end(), IsContinuation);
    if (chars > most_chars_) return false;
    for (uint32_t node = Trie::kRoot; !word.empty(); node = continuation_) {
      const Trie::Match piece = tokens().LongestPrefix(word, node);
      if (piece.value == kNone) return false;
      ids.push_back(piece.value);
      word.remove_prefix(piece.size);
    }
    return true;
  }

  uint32_t continuation_;  // The node of "##".
  size_t most_chars_;
};

}  // namespace

std::unique_ptr<const Model> ReadWordPiece(Reader& reader) {
  return std::make_unique<WordPiece>(reader);
}

}  // namespace ingot::tokenizer_internal
