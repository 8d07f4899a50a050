#include "runtime/generation/constraints.h"

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

namespace ingot::generation {
namespace {

constexpr float kHidden = -std::numeric_limits<float>::infinity();

bool HasScore(const Tensor<float>& scores, int64_t token) {
  return static_cast<size_t>(token) < scores.size();
}

void Set(const Tokens& tokens, float score, Tensor<float>& scores) {
  for (const int64_t token : tokens) {
    if (HasScore(scores, token)) scores.data()[token] = score;
  }
}

void Force(const Tokens& tokens, Tensor<float>& scores) {
  if (tokens.empty()) return;
  std::fill(scores.begin(), scores.end(), kHidden);
  Set(tokens, 0, scores);
}

void PenalizeRepeats(const Tokens& tokens, float penalty,
                     Tensor<float>& scores) {
  std::vector<bool> is_done(scores.size());
  for (const int64_t token : tokens) {
    const auto index = static_cast<size_t>(token);
    if (!HasScore(scores, token) || is_done[index]) continue;
    is_done[index] = true;
    float& score = scores[index];
    score = score < 0 ? score * penalty : score / penalty;
  }
}

// Hides the last of `size` tokens, if `tokens` end with the others.
void BanSequence(const int64_t* sequence, size_t size, const Tokens& tokens,
                 Tensor<float>& scores) {
  const int64_t* const last = sequence + size - 1;
  if (size - 1 <= tokens.size() &&
      std::equal(sequence, last, tokens.data() + tokens.size() - (size - 1))) {
    Set({*last}, kHidden, scores);
  }
}

void BanNgrams(const Tokens& seen, int64_t ngram_size, const Tokens& tokens,
               Tensor<float>& scores) {
  const auto size = static_cast<size_t>(ngram_size);
  for (size_t i = 0; size > 0 && i + size <= seen.size(); ++i)
    BanSequence(&seen[i], size, tokens, scores);
}

}  // namespace

void Constrain(const Settings& settings, const Tokens& source,
               const Tokens& tokens, size_t prompt_size, bool is_last,
               Tensor<float>& scores) {
  if (settings.repetition_penalty != 1)
    PenalizeRepeats(tokens, settings.repetition_penalty, scores);
  BanNgrams(tokens, settings.no_repeat_ngram_size, tokens, scores);
  BanNgrams(source, settings.encoder_no_repeat_ngram_size, tokens, scores);
  for (const Tokens& sequence : settings.banned_sequences) {
    // transformers lets one pass that starts at the very first token.
    if (sequence.size() <= tokens.size())
      BanSequence(sequence.data(), sequence.size(), tokens, scores);
  }
  const auto length = static_cast<int64_t>(tokens.size());
  const int64_t made = length - static_cast<int64_t>(prompt_size);
  if (length < settings.min_length || made < settings.min_new_tokens)
    Set(settings.end_tokens, kHidden, scores);
  if (length == 1) Force(settings.forced_first, scores);
  if (is_last) Force(settings.forced_last, scores);
  Set(settings.suppressed, kHidden, scores);
  const bool first_is_forced =
      prompt_size == 1 && !settings.forced_first.empty();
  if (made == (first_is_forced ? 1 : 0))
    Set(settings.suppressed_at_start, kHidden, scores);
}

void KeepOnly(const Tokens& kept, Tensor<float>& scores) {
  std::vector<std::pair<int64_t, float>> saved;
  for (const int64_t token : kept) {
    if (HasScore(scores, token))
      saved.emplace_back(token, scores.data()[token]);
  }
  std::fill(scores.begin(), scores.end(), kHidden);
  for (const auto& [token, score] : saved) scores.data()[token] = score;
}

}  // namespace ingot::generation
