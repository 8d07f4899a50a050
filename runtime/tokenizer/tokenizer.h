// Text to token ids and back, as Hugging Face's `tokenizers` does it.
// The rule ingot_tokenizer makes one: see docs/tokenizers.md.

#ifndef INGOT_RUNTIME_TOKENIZER_TOKENIZER_H_
#define INGOT_RUNTIME_TOKENIZER_TOKENIZER_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "../shape.h"
#include "../status.h"
#include "../vocabulary.h"

namespace ingot {

namespace tokenizer_internal {
struct Decoder;
struct Pipeline;
}  // namespace tokenizer_internal

enum class Side : uint8_t { kRight, kLeft };

// `Truncation{}` removes nothing.
struct Truncation {
  // Which text of a pair loses tokens.
  enum Strategy : uint8_t { kLongestFirst, kOnlyFirst, kOnlySecond };

  // Counts the special tokens too.
  int64_t max_length = std::numeric_limits<int64_t>::max();
  Strategy strategy = kLongestFirst;
  Side side = Side::kRight;
};

// `Padding{}` adds nothing.
struct Padding {
  int64_t id = -1;
  int64_t length = 0;  // With 0, that of the longest row.
  int64_t multiple_of = 1;
  Side side = Side::kRight;
  int64_t type_id = 0;
};

struct EncodeOptions {
  // Whether the text is wrapped in the model's tokens, such as [CLS] and [SEP].
  bool add_special_tokens = true;
  // Whether "[SEP]" inside the text is that token, or else ordinary text.
  bool match_special_tokens = true;
  // Where one is absent, the setting in tokenizer.json applies.
  Optional<Truncation> truncation = {};
  Optional<Padding> padding = {};
};

// Three row-major matrices, with a row for each text or pair.
struct Encoding {
  Shape shape;
  std::vector<int64_t> ids;
  std::vector<int64_t> type_ids;
  std::vector<int64_t> attention_mask;  // 0 for padding, and otherwise 1.
};

struct DecodeOptions {
  bool skip_special_tokens = true;
};

// Decodes one id at a time. Each result is valid UTF-8, perhaps empty, and
// together they equal Decode of all the ids. For one thread at a time.
class DecodeStream {
 public:
  // Returns the text that no later id can change.
  Result<std::string> Push(int64_t id);

  // Returns what is left, with U+FFFD for an unfinished character. The stream
  // then starts a new text.
  std::string Finish();

 private:
  friend class Tokenizer;

  DecodeStream(std::shared_ptr<const tokenizer_internal::Decoder> decoder,
               DecodeOptions options);
  std::string Stripped(std::string text);

  std::shared_ptr<const tokenizer_internal::Decoder> decoder_;
  DecodeOptions options_;
  bool started_ = false;
  uint32_t strippable_;  // How many more leading characters may be dropped.
  std::string held_;     // Bytes whose meaning depends on what follows.
};

// Immutable: copies are cheap, and any number of threads may share one.
// Text that is not valid UTF-8 fails with kInvalidArgument.
class Tokenizer {
 public:
  // For generated code. `data` comes from compiler/tokenizer, is aligned to 8
  // bytes, and outlives the result.
  static Result<Tokenizer> FromPrepared(const char* data);

  Result<Encoding> Encode(StringRef text,
                          const EncodeOptions& options = {}) const;
  Result<Encoding> EncodePair(StringRef first, StringRef second,
                              const EncodeOptions& options = {}) const;

  // These fail if the rows still differ in length after padding.
  Result<Encoding> EncodeBatch(const std::vector<std::string>& texts,
                               const EncodeOptions& options = {}) const;
  Result<Encoding> EncodePairBatch(
      const std::vector<std::pair<std::string, std::string>>& pairs,
      const EncodeOptions& options = {}) const;

  // A negative id is an error. One without a token gives no text, as models
  // often have more outputs than tokens.
  Result<std::string> Decode(const std::vector<int64_t>& ids,
                             DecodeOptions options = {}) const;
  DecodeStream NewDecodeStream(DecodeOptions options = {}) const;

  // `token` is spelled as in tokenizer.json, such as "<|im_end|>".
  Result<int64_t> TokenId(StringRef token) const;

  // One more than the largest id.
  int64_t vocabulary_size() const;

 private:
  explicit Tokenizer(std::shared_ptr<const tokenizer_internal::Pipeline> parts)
      : pipeline_(std::move(parts)) {}

  std::shared_ptr<const tokenizer_internal::Pipeline> pipeline_;
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_TOKENIZER_TOKENIZER_H_
