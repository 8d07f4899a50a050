// The tokenizer's data, which write_tables.py defines at build time.
// Every table is in ascending order.

#ifndef EXAMPLES_EMBED_TABLES_H_
#define EXAMPLES_EMBED_TABLES_H_

#include <span>
#include <string_view>

namespace embed {

// Code points from `first` to `last`, inclusive.
struct Range {
  char32_t first;
  char32_t last;
};

struct Replacement {
  char32_t from;
  char32_t to[4];  // Ends with a zero.
};

// Control characters and accents.
extern const std::span<const Range> kDropped;

// Written without spaces, so each one is a word.
extern const std::span<const Range> kIdeographs;

extern const std::span<const Range> kPunctuation;

// Lower-cases, strips accents, and turns all white space into ' '.
extern const std::span<const Replacement> kReplacements;

// One token per line; its line number, from zero, is its id.
extern const std::string_view kVocabulary;

}  // namespace embed

#endif  // EXAMPLES_EMBED_TABLES_H_
