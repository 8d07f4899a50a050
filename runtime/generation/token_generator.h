// Generates token ids, for the generators of C++ and of Python.

#ifndef INGOT_RUNTIME_GENERATION_TOKEN_GENERATOR_H_
#define INGOT_RUNTIME_GENERATION_TOKEN_GENERATOR_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "runtime/generation/options.h"
#include "runtime/generation/sampler.h"
#include "runtime/generation/settings.h"
#include "runtime/program.h"

namespace ingot::generation {

// For one thread at a time, but for Cancel. It is usable after any error.
class TokenGenerator {
 public:
  static Result<std::unique_ptr<TokenGenerator>> Create(Instance instance);

  // Begins an answer to `input`: ids as i64[n] or i64[1, n], or whatever else
  // the model's encoder reads.
  Status Start(const AnyView& input, const GenerateOptions& options);

  // The answer's next token, or nothing at its end. A stop token is not given.
  Result<std::optional<int64_t>> Next();

  // Whether max_new_tokens ended the answer.
  bool is_cut_short() const { return is_cut_short_; }

  // Fails the running answer, and any that starts before ForgetCancel.
  void Cancel();
  void ForgetCancel() { is_cancelled_ = false; }

  const Settings& settings() const { return settings_; }
  bool has_encoder() const { return !settings_.decoder_prompt.empty(); }
  Instance& instance() { return instance_; }

 private:
  TokenGenerator(Instance instance, Settings settings, size_t step)
      : instance_(std::move(instance)),
        settings_(std::move(settings)),
        step_(step) {}

  Status TakePrompt(const AnyView& ids);
  Status Encode(AnyView source);
  Status StartDecoder();
  // Scores the token after `tokens_`, and reads only those that the cache
  // lacks.
  Status Score();
  Status Full(const char* what, int64_t tokens) const;

  Instance instance_;
  const Settings settings_;
  const size_t step_;  // The entry.
  GenerateOptions options_;
  Sampler sampler_;
  Tokens source_;
  Tokens tokens_;
  size_t prompt_size_ = 0;
  Tokens cached_;
  uint64_t weights_version_ = 0;  // Of the weights that filled the cache.
  int64_t source_length_ = 0;
  Tensor<float> scores_;
  bool has_ended_ = true;
  bool is_cut_short_ = false;
  std::atomic<bool> is_cancelled_{false};
};

}  // namespace ingot::generation

#endif  // INGOT_RUNTIME_GENERATION_TOKEN_GENERATOR_H_
