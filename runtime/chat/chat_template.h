// A conversation as the text that a model was trained on, as transformers'
// `apply_chat_template` renders it.

#ifndef INGOT_RUNTIME_CHAT_CHAT_TEMPLATE_H_
#define INGOT_RUNTIME_CHAT_CHAT_TEMPLATE_H_

#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "../status.h"

namespace ingot {

namespace chat_internal {
struct Tree;
}  // namespace chat_internal

struct Message {
  std::string role;  // Such as "system", "user" or "assistant".
  std::string content;
};

// Immutable: copies are cheap, and any number of threads may share one.
class ChatTemplate {
 public:
  // For generated code. `bytes` come from compiler/chat, need no alignment, and
  // outlive the result.
  static Result<ChatTemplate> FromPrepared(const char* bytes, size_t size);

  // With `add_generation_prompt`, the text ends where the model's reply starts.
  //
  // Fails with kInvalidArgument for no messages, for text that is not UTF-8,
  // and where the template rejects the conversation or fails on it. Fails with
  // kUnsupported on reaching a part of Jinja that Ingot cannot reproduce.
  Result<std::string> Render(const std::vector<Message>& messages,
                             bool add_generation_prompt) const;

 private:
  explicit ChatTemplate(std::shared_ptr<const chat_internal::Tree> tree)
      : tree_(std::move(tree)) {}

  std::shared_ptr<const chat_internal::Tree> tree_;
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_CHAT_CHAT_TEMPLATE_H_
