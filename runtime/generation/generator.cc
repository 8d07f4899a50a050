#include "runtime/generation/generator.h"

#include <optional>
#include <utility>

#include "runtime/generation/token_generator.h"

namespace ingot {
namespace {

Result<Encoding> EncodeWhole(const Tokenizer& tokenizer, StringRef text,
                             bool add_special_tokens) {
  EncodeOptions options;
  options.add_special_tokens = add_special_tokens;
  options.truncation = Truncation{};
  options.padding = Padding{};
  return tokenizer.Encode(text, options);
}

// Decoders drop the space before a text's first word, but not a sequel's.
Status SkipStart(const Tokenizer& tokenizer, DecodeStream& stream) {
  const Result<Encoding> word = EncodeWhole(tokenizer, "a", false);
  if (!word.ok()) return word.status();
  for (const int64_t id : word->ids)
    INGOT_RETURN_IF_ERROR(stream.Push(id).status());
  return {};
}

struct FlagClearer {
  ~FlagClearer() { flag = false; }
  bool& flag;
};

}  // namespace

Result<Generator> Generator::Create(Instance instance, Tokenizer tokenizer,
                                    Result<ChatTemplate> chat_template) {
  auto tokens = generation::TokenGenerator::Create(std::move(instance));
  if (!tokens.ok()) return tokens.status();
  return Generator(std::move(*tokens), std::move(tokenizer),
                   std::move(chat_template));
}

Generator::Generator(std::unique_ptr<generation::TokenGenerator> tokens,
                     Tokenizer tokenizer, Result<ChatTemplate> chat_template)
    : tokens_(std::move(tokens)),
      tokenizer_(std::move(tokenizer)),
      chat_template_(std::move(chat_template)) {}

Generator::Generator(Generator&& other) noexcept = default;
Generator& Generator::operator=(Generator&& other) noexcept = default;
Generator::~Generator() = default;

Result<Answer> Generator::Alone(const std::function<Result<Answer>()>& answer) {
  if (std::exchange(is_answering_, true)) {
    return Status(StatusCode::kInvalidArgument,
                  "the generator is in the middle of an answer; use "
                  "NewInstance for a second one");
  }
  const FlagClearer at_end{is_answering_};
  tokens_->ForgetCancel();
  return answer();
}

Result<Answer> Generator::Chat(StringRef message,
                               const GenerateOptions& options,
                               const TextSink& sink) {
  return Alone([&] { return TakeTurn(message, options, sink); });
}

Result<Answer> Generator::TakeTurn(StringRef message,
                                   const GenerateOptions& options,
                                   const TextSink& sink) {
  if (!chat_template_.ok()) return chat_template_.status();
  std::vector<Message> messages = conversation_;
  messages.push_back({"user", message.As<std::string>()});
  const Result<std::string> prompt =
      chat_template_->Render(messages, /*add_generation_prompt=*/true);
  if (!prompt.ok()) return prompt.status();
  Result<Answer> answer = AnswerText(*prompt, /*is_chat=*/true, options, sink);
  if (answer.ok()) {
    messages.push_back({"assistant", answer->text});
    conversation_ = std::move(messages);
  }
  return answer;
}

Result<Answer> Generator::Generate(StringRef text,
                                   const GenerateOptions& options,
                                   const TextSink& sink) {
  return Alone(
      [&] { return AnswerText(text, /*is_chat=*/false, options, sink); });
}

Result<Answer> Generator::Generate(const AnyView& input,
                                   const GenerateOptions& options,
                                   const TextSink& sink) {
  return Alone([&] {
    return Run(input, /*continues=*/!tokens_->has_encoder(), options, sink);
  });
}

Result<Answer> Generator::AnswerText(StringRef text, bool is_chat,
                                     const GenerateOptions& options,
                                     const TextSink& sink) {
  // A chat template writes the special tokens itself.
  const Result<Encoding> prompt = EncodeWhole(tokenizer_, text, !is_chat);
  if (!prompt.ok()) return prompt.status();
  return Run(View<const int64_t>(prompt->ids, prompt->shape),
             /*continues=*/!is_chat && !tokens_->has_encoder(), options, sink);
}

Result<Answer> Generator::Run(const AnyView& input, bool continues,
                              const GenerateOptions& options,
                              const TextSink& sink) {
  INGOT_RETURN_IF_ERROR(tokens_->Start(input, options));
  DecodeStream stream = tokenizer_.NewDecodeStream();
  if (continues) INGOT_RETURN_IF_ERROR(SkipStart(tokenizer_, stream));
  Answer answer;
  const auto give = [&](const std::string& piece) {
    answer.text += piece;
    if (sink && !piece.empty()) sink(piece);
  };
  while (true) {
    const Result<std::optional<int64_t>> next = tokens_->Next();
    if (!next.ok()) return next.status();
    const std::optional<int64_t> token = *next;
    if (!token) break;
    answer.tokens.push_back(*token);
    const Result<std::string> piece = stream.Push(*token);
    if (!piece.ok()) return piece.status();
    give(*piece);
  }
  give(stream.Finish());
  answer.is_cut_short = tokens_->is_cut_short();
  return answer;
}

void Generator::Cancel() { tokens_->Cancel(); }

Result<Generator> Generator::NewInstance() const {
  Result<Instance> instance = tokens_->instance().program().NewInstance();
  if (!instance.ok()) return instance.status();
  return Create(std::move(*instance), tokenizer_, chat_template_);
}

int64_t Generator::context() const { return tokens_->settings().context; }

}  // namespace ingot
