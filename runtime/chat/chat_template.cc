#include "runtime/chat/chat_template.h"

#include "runtime/chat/evaluator.h"
#include "runtime/chat/tree.h"
#include "runtime/chat/value.h"
#include "runtime/tokenizer/utf8.h"

namespace ingot {
namespace {

using chat_internal::Tree;
using chat_internal::Type;
using chat_internal::Value;

bool IsUtf8(const std::string& text) {
  return tokenizer_internal::CheckUtf8(text).valid == text.size();
}

}  // namespace

Result<ChatTemplate> ChatTemplate::FromPrepared(const char* bytes,
                                                size_t size) {
  Result<Tree> tree = chat_internal::ReadTree({bytes, size});
  if (!tree.ok()) return tree.status();
  return ChatTemplate(std::make_shared<const Tree>(std::move(*tree)));
}

Result<std::string> ChatTemplate::Render(const std::vector<Message>& messages,
                                         bool add_generation_prompt) const {
  if (messages.empty()) {
    return Status(StatusCode::kInvalidArgument,
                  "a conversation needs at least one message");
  }
  chat_internal::Values dicts;
  for (const Message& message : messages) {
    if (!IsUtf8(message.role) || !IsUtf8(message.content)) {
      return Status(
          StatusCode::kInvalidArgument,
          "messages[" + std::to_string(dicts.size()) + "] is not valid UTF-8");
    }
    Value& dict = dicts.emplace_back(Value::Of(Type::kDict, {}));
    dict.Set(Value::String("role"), Value::String(message.role));
    dict.Set(Value::String("content"), Value::String(message.content));
  }
  Value inputs = Value::Of(Type::kDict, {});
  inputs.Set(Value::String("messages"),
             Value::Of(Type::kList, std::move(dicts)));
  inputs.Set(Value::String("add_generation_prompt"),
             Value::Bool(add_generation_prompt));
  return chat_internal::Evaluate(*tree_, inputs);
}

}  // namespace ingot
