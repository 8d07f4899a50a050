#include "runtime/generation/token_generator.h"

#include <algorithm>
#include <string>

#include "runtime/generation/constraints.h"
#include "runtime/strided.h"

namespace ingot::generation {
namespace {

template <typename Container>
int64_t SizeOf(const Container& container) {
  return static_cast<int64_t>(container.size());
}

bool Has(const Tokens& tokens, int64_t token) {
  return std::find(tokens.begin(), tokens.end(), token) != tokens.end();
}

Result<Tokens> ReadIds(const AnyView& ids) {
  const size_t rank = ids.shape.rank();
  if (ids.dtype != DType::kI64 ||
      (rank != 1 && (rank != 2 || ids.shape[0] != 1))) {
    return Status(StatusCode::kInvalidArgument,
                  "the prompt must be text, or one row of i64 ids");
  }
  internal::Footprint footprint;
  if (const Status status = internal::Measure(ids, &footprint); !status.ok())
    return Status(status.code(), "the prompt" + status.message());
  const int64_t stride = ids.strides ? (*ids.strides)[rank - 1] : 1;
  Tokens tokens;
  for (int64_t i = 0; i < ids.shape[rank - 1]; ++i)
    tokens.push_back(static_cast<const int64_t*>(ids.data)[i * stride]);
  if (!tokens.empty()) return tokens;
  return Status(StatusCode::kInvalidArgument, "the prompt has no tokens");
}

}  // namespace

Result<std::unique_ptr<TokenGenerator>> TokenGenerator::Create(
    Instance instance) {
  Result<Settings> settings = ReadSettings(instance);
  if (!settings.ok()) return settings.status();
  const Result<size_t> step = instance.program().FindEntry("generator_step");
  if (!step.ok()) return step.status();
  return std::unique_ptr<TokenGenerator>(
      new TokenGenerator(std::move(instance), std::move(*settings), *step));
}

Status TokenGenerator::Start(const AnyView& input,
                             const GenerateOptions& options) {
  has_ended_ = true;
  const uint64_t version = instance_.program().weights_version();
  if (std::exchange(weights_version_, version) != version) cached_.clear();
  if (options.max_new_tokens && *options.max_new_tokens < 0)
    return {StatusCode::kInvalidArgument, "max_new_tokens must be 0 or more"};
  if (!has_encoder() && !options.decoder_prompt.empty()) {
    return {StatusCode::kInvalidArgument,
            "decoder_prompt is only for a model with an encoder"};
  }
  INGOT_RETURN_IF_ERROR(sampler_.Start(options));
  options_ = options;
  source_.clear();
  if (has_encoder()) {
    INGOT_RETURN_IF_ERROR(Encode(input));
    INGOT_RETURN_IF_ERROR(StartDecoder());
  } else {
    INGOT_RETURN_IF_ERROR(TakePrompt(input));
  }
  if (settings_.caching == Caching::kOneAnswer) cached_.clear();
  prompt_size_ = tokens_.size();
  has_ended_ = is_cut_short_ =
      options.max_new_tokens && *options.max_new_tokens == 0;
  return {};
}

Status TokenGenerator::TakePrompt(const AnyView& ids) {
  Result<Tokens> tokens = ReadIds(ids);
  if (!tokens.ok()) return tokens.status();
  if (SizeOf(*tokens) > settings_.context)
    return Full("the prompt has ", SizeOf(*tokens));
  source_ = tokens_ = std::move(*tokens);
  return {};
}

Status TokenGenerator::Encode(AnyView source) {
  if (source.dtype == DType::kI64) {
    INGOT_RETURN_IF_ERROR(TakePrompt(source));
    source = View<const int64_t>(tokens_, {1, SizeOf(tokens_)});
  }
  const auto outputs = instance_.Call("generator_encode", {source});
  if (!outputs.ok()) return outputs.status();
  source_length_ = *(*outputs)[0].data_as<int64_t>();
  cached_.clear();
  return {};
}

Status TokenGenerator::StartDecoder() {
  tokens_ = options_.decoder_prompt;
  if (!tokens_.empty()) return {};
  for (const Tokens& choices : settings_.decoder_prompt) {
    Result<int64_t> token = choices[0];
    if (choices.size() > 1) {
      INGOT_RETURN_IF_ERROR(Score());
      KeepOnly(choices, scores_);
      token = Likeliest(scores_);
    }
    if (!token.ok()) return token.status();
    tokens_.push_back(*token);
  }
  return {};
}

Result<std::optional<int64_t>> TokenGenerator::Next() {
  if (has_ended_) return std::optional<int64_t>();
  const int64_t made = SizeOf(tokens_) - static_cast<int64_t>(prompt_size_);
  const bool is_last =
      options_.max_new_tokens && made + 1 == *options_.max_new_tokens;
  INGOT_RETURN_IF_ERROR(Score());
  Constrain(settings_, source_, tokens_, prompt_size_, is_last, scores_);
  const Result<int64_t> token = sampler_.Choose(scores_);
  if (!token.ok()) return token.status();
  const bool stops =
      Has(settings_.end_tokens, *token) || Has(options_.stop_tokens, *token);
  has_ended_ = stops || is_last;
  is_cut_short_ = is_last && (!stops || !settings_.forced_last.empty());
  if (stops) return std::optional<int64_t>();
  tokens_.push_back(*token);
  return std::optional(*token);
}

Status TokenGenerator::Score() {
  if (is_cancelled_)
    return {StatusCode::kCancelled, "the generation was cancelled"};
  if (SizeOf(tokens_) > settings_.context)
    return Full("the prompt and the answer so far have ", SizeOf(tokens_));
  if (settings_.caching == Caching::kOneAnswer &&
      cached_.size() + 1 != tokens_.size()) {
    cached_.clear();
  }
  // The last token is read even if it is cached, since its scores are not.
  const auto fresh = std::mismatch(tokens_.begin(), tokens_.end() - 1,
                                   cached_.begin(), cached_.end())
                         .first;
  const int64_t position = fresh - tokens_.begin();
  cached_.resize(static_cast<size_t>(position));
  const AnyView inputs[] = {
      View<const int64_t>(&*fresh, {1, SizeOf(tokens_) - position}),
      View<const int64_t>(&position, {}),
      View<const int64_t>(&source_length_, {})};
  AnyTensor* const output = &scores_.untyped();
  INGOT_RETURN_IF_ERROR(
      instance_.Call(step_, inputs, has_encoder() ? 3 : 2, &output, 1));
  if (instance_.program().weights_version() != weights_version_) {
    return {StatusCode::kCancelled,
            "the weights were replaced in the middle of the answer; ask again"};
  }
  if (settings_.caching != Caching::kNone)
    cached_.insert(cached_.end(), fresh, tokens_.end());
  return {};
}

Status TokenGenerator::Full(const char* what, int64_t tokens) const {
  return {StatusCode::kGuard,
          "the context of " + std::to_string(settings_.context) +
              " tokens is full, as " + what + std::to_string(tokens) +
              "; shorten the prompt or the conversation, or build with a "
              "larger context"};
}

void TokenGenerator::Cancel() {
  is_cancelled_ = true;
  instance_.Cancel();
}

}  // namespace ingot::generation
