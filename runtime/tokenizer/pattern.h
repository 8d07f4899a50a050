// Finds what a tokenizer splits at or replaces.

#ifndef INGOT_RUNTIME_TOKENIZER_PATTERN_H_
#define INGOT_RUNTIME_TOKENIZER_PATTERN_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "runtime/status.h"
#include "runtime/tokenizer/tables.h"

// Oniguruma's, whose header has too many macros to pass on.
struct re_pattern_buffer;
struct re_registers;

namespace ingot::tokenizer_internal {

// A string, one character of a set, or a regular expression.
class Pattern {
 public:
  explicit Pattern(Reader& reader);

 private:
  friend class Matches;

  enum class Kind : uint8_t { kLiteral, kSet, kRegex };

  struct Free {
    void operator()(re_pattern_buffer* regex) const;
  };

  Kind kind_;
  std::string_view text_;
  std::optional<CharTable> set_;
  std::unique_ptr<re_pattern_buffer, Free> regex_;
};

// The matches of a pattern in a text, from the left and without overlap.
class Matches {
 public:
  Matches(const Pattern& pattern, std::string_view text)
      : pattern_(pattern), text_(text) {}

  // False at the end, or if the search failed: see status().
  bool Next();

  // Goes on in another text.
  void Restart(std::string_view text);

  size_t begin() const { return begin_; }
  size_t end() const { return end_; }
  const Status& status() const { return status_; }

 private:
  struct Free {
    void operator()(re_registers* region) const;
  };

  bool NextInSet();
  bool NextOfRegex();
  bool Search(size_t from);

  const Pattern& pattern_;
  std::string_view text_;
  size_t begin_ = 0;
  size_t end_ = 0;
  bool matched_ = false;
  std::unique_ptr<re_registers, Free> region_;
  Status status_;
};

// Where the characters of `set` that start at `at` end.
size_t SkipForward(const CharTable& set, std::string_view text, size_t at);

// Where the characters of `set` that end at `end` start.
size_t SkipBack(const CharTable& set, std::string_view text, size_t end);

}  // namespace ingot::tokenizer_internal

#endif  // INGOT_RUNTIME_TOKENIZER_PATTERN_H_
