// Text in, and text out as it is made. The rule ingot_generator makes one: see
// docs/generation.md.

#ifndef INGOT_RUNTIME_GENERATION_GENERATOR_H_
#define INGOT_RUNTIME_GENERATION_GENERATOR_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "../chat/chat_template.h"
#include "../program.h"
#include "../tokenizer/tokenizer.h"
#include "options.h"

namespace ingot {

namespace generation {
class TokenGenerator;
}  // namespace generation

struct Answer {
  std::string text;
  std::vector<int64_t> tokens;  // Without the prompt and the stop token.
  bool is_cut_short = false;    // By max_new_tokens.
};

// Gets each piece of an answer as soon as it is whole characters of UTF-8.
using TextSink = std::function<void(const std::string& piece)>;

// One conversation, and its key-value cache. For one thread at a time, but for
// Cancel. After an error it is usable, and the conversation is as it was.
class Generator {
 public:
  // For generated code. A model may have no chat template.
  static Result<Generator> Create(Instance instance, Tokenizer tokenizer,
                                  Result<ChatTemplate> chat_template);

  Generator(Generator&& other) noexcept;
  Generator& operator=(Generator&& other) noexcept;
  ~Generator();

  // Answers the user, and adds the message and the answer to the conversation.
  Result<Answer> Chat(StringRef message, const GenerateOptions& options = {},
                      const TextSink& sink = {});

  // Continues the text, or gives it to the model's encoder. These two neither
  // read nor change the conversation.
  Result<Answer> Generate(StringRef text, const GenerateOptions& options = {},
                          const TextSink& sink = {});
  // The same for one row of ids, or for an encoder's features.
  Result<Answer> Generate(const AnyView& input,
                          const GenerateOptions& options = {},
                          const TextSink& sink = {});

  // Change it freely between answers, as to begin with a system prompt.
  std::vector<Message>& conversation() { return conversation_; }

  // Makes the running answer fail with kCancelled, and no later one. Any
  // thread may call it, and so may a sink or a signal handler.
  void Cancel();

  // Shares the weights, and has a conversation of its own, which is empty.
  Result<Generator> NewInstance() const;

  // The most tokens that the model reads: the prompt, and the answer so far.
  int64_t context() const;
  const Tokenizer& tokenizer() const { return tokenizer_; }

 private:
  Generator(std::unique_ptr<generation::TokenGenerator> tokens,
            Tokenizer tokenizer, Result<ChatTemplate> chat_template);

  // Runs `answer`, unless another is running. Cancel counts from here.
  Result<Answer> Alone(const std::function<Result<Answer>()>& answer);
  Result<Answer> TakeTurn(StringRef message, const GenerateOptions& options,
                          const TextSink& sink);
  Result<Answer> AnswerText(StringRef text, bool is_chat,
                            const GenerateOptions& options,
                            const TextSink& sink);
  Result<Answer> Run(const AnyView& input, bool continues,
                     const GenerateOptions& options, const TextSink& sink);

  std::unique_ptr<generation::TokenGenerator> tokens_;
  Tokenizer tokenizer_;
  Result<ChatTemplate> chat_template_;
  std::vector<Message> conversation_;
  bool is_answering_ = false;
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_GENERATION_GENERATOR_H_
