// The tokenizer's data, which write_tables.py defines at build time.

#ifndef EXAMPLES_GENERATE_TABLES_H_
#define EXAMPLES_GENERATE_TABLES_H_

#include <cstdint>
#include <span>

namespace generate {

enum class Kind : uint8_t { kOther, kLetter, kNumber, kSpace };

// The kind of the code points from `first` up to the next run's.
struct Run {
  char32_t first;
  Kind kind;
};
extern const std::span<const Run> kRuns;

// Token i, below 256, is the byte kBytes[i].
extern const std::span<const uint8_t> kBytes;

// Token 256 + i is the two tokens kMerges[2 * i] and kMerges[2 * i + 1].
extern const std::span<const uint16_t> kMerges;

}  // namespace generate

#endif  // EXAMPLES_GENERATE_TABLES_H_
