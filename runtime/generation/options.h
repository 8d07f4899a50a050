// How a generator chooses tokens, and when it stops. See docs/generation.md.

#ifndef INGOT_RUNTIME_GENERATION_OPTIONS_H_
#define INGOT_RUNTIME_GENERATION_OPTIONS_H_

#include <cstdint>
#include <vector>

#include "../vocabulary.h"

namespace ingot {

struct GenerateOptions {
  // If absent, only a stop token ends the answer, or a full context fails it.
  Optional<int64_t> max_new_tokens = {};
  // 0 always takes the likeliest token. Above that, tokens are drawn.
  double temperature = 0;
  // Draws from this many of the likeliest tokens, or with 0 from all.
  int64_t top_k = 0;
  // Draws from the fewest tokens whose probabilities add up to this.
  double top_p = 1;
  // If absent, the draws differ each time.
  Optional<uint64_t> seed = {};
  // These end the answer, as the model's own end tokens do.
  std::vector<int64_t> stop_tokens = {};
  // For a model with an encoder: the decoder's first tokens, if not its own.
  std::vector<int64_t> decoder_prompt = {};
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_GENERATION_OPTIONS_H_
