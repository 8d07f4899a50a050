// From one text to its ids: added tokens, the normalizer, the pre-tokenizer,
// and then the model.

#ifndef INGOT_RUNTIME_TOKENIZER_ENCODER_H_
#define INGOT_RUNTIME_TOKENIZER_ENCODER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/status.h"
#include "runtime/tokenizer/model.h"
#include "runtime/tokenizer/pattern.h"
#include "runtime/tokenizer/rewrite.h"
#include "runtime/tokenizer/tables.h"

namespace ingot::tokenizer_internal {

class Encoder {
 public:
  explicit Encoder(Reader& reader);

  // `text` is valid UTF-8.
  Status Encode(std::string_view text, bool match_special, Ids& ids) const;

  // Returns kNone if there is no such token.
  uint32_t Find(std::string_view token) const;

 private:
  struct AddedToken {
    uint32_t id;
    uint32_t special;
    uint32_t single_word;
    uint32_t strips_left;
    uint32_t strips_right;
  };

  // What becomes of the matches of a split.
  enum class Behavior : uint8_t {
    kRemoved,
    kIsolated,
    kMergedWithPrevious,
    kMergedWithNext,
    kContiguous,
  };

  // A step of the pre-tokenizer, which either rewrites or splits each piece.
  struct Step {
    explicit Step(Reader& reader);

    std::unique_ptr<const Rewrite> rewrite;
    bool only_at_start = false;
    std::optional<Pattern> pattern;
    Behavior behavior = Behavior::kRemoved;
    bool invert = false;
  };

  class Call;

  Array<AddedToken> added_;
  // These give places in `added_`.
  Trie all_added_;
  Trie raw_added_;
  Trie normalized_added_;
  CharTable spaces_;
  CharTable word_chars_;
  Rewrites normalizer_;
  std::vector<Step> steps_;
  std::unique_ptr<const Model> model_;
};

}  // namespace ingot::tokenizer_internal

#endif  // INGOT_RUNTIME_TOKENIZER_ENCODER_H_
