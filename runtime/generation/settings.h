// What a model's generation settings ask of a generator.

#ifndef INGOT_RUNTIME_GENERATION_SETTINGS_H_
#define INGOT_RUNTIME_GENERATION_SETTINGS_H_

#include <cstdint>
#include <vector>

#include "runtime/program.h"
#include "runtime/status.h"

namespace ingot::generation {

using Tokens = std::vector<int64_t>;

enum class Caching : uint8_t {
  kNone,      // Each step reads all of the tokens.
  kAnyStart,  // A step may follow any start of what the cache holds.
  kOneAnswer  // The prompt comes whole, and then one token at a time.
};

// compiler/capture/generation/settings.py writes these, in this order.
struct Settings {
  int64_t context = 0;
  Caching caching = Caching::kNone;
  // The tokens from which the model chooses each of the decoder's first. Empty
  // if it has no encoder.
  std::vector<Tokens> decoder_prompt;
  Tokens end_tokens;
  std::vector<Tokens> banned_sequences;
  Tokens suppressed;
  Tokens suppressed_at_start;
  Tokens forced_first;  // After a prompt of one token.
  Tokens forced_last;
  int64_t min_length = 0;
  int64_t min_new_tokens = 0;
  int64_t no_repeat_ngram_size = 0;
  int64_t encoder_no_repeat_ngram_size = 0;
  float repetition_penalty = 1;
};

Result<Settings> ReadSettings(Instance& instance);

}  // namespace ingot::generation

#endif  // INGOT_RUNTIME_GENERATION_SETTINGS_H_
