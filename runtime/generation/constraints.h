// Applies a model's generation settings to the scores of the next token.

#ifndef INGOT_RUNTIME_GENERATION_CONSTRAINTS_H_
#define INGOT_RUNTIME_GENERATION_CONSTRAINTS_H_

#include <cstddef>

#include "runtime/generation/settings.h"
#include "runtime/tensor.h"

namespace ingot::generation {

// In the order of transformers' processors. The first `prompt_size` of `tokens`
// are the prompt. `source` is the encoder's ids, or else the prompt. `is_last`
// says that max_new_tokens allows no more after this.
void Constrain(const Settings& settings, const Tokens& source,
               const Tokens& tokens, size_t prompt_size, bool is_last,
               Tensor<float>& scores);

// Hides all other tokens.
void KeepOnly(const Tokens& kept, Tensor<float>& scores);

}  // namespace ingot::generation

#endif  // INGOT_RUNTIME_GENERATION_CONSTRAINTS_H_
