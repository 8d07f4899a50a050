#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "runtime/tokenizer/decoder.h"
#include "runtime/tokenizer/tokenizer.h"
#include "runtime/tokenizer/utf8.h"

namespace ingot {
namespace {

using tokenizer_internal::CheckUtf8;
using tokenizer_internal::Decoder;
using tokenizer_internal::Validity;

constexpr char kReplacement[] = "\xEF\xBF\xBD";

// Takes all of `bytes`, or with `more_follow`, all but an unfinished character.
std::string TakeCharacters(std::string& bytes, bool more_follow) {
  std::string text;
  std::string_view rest = bytes;
  while (!rest.empty()) {
    const Validity next = CheckUtf8(rest);
    text += rest.substr(0, next.valid);
    rest.remove_prefix(next.valid);
    if (next.unfinished && more_follow) break;
    if (next.broken > 0) text += kReplacement;
    rest.remove_prefix(next.broken);
  }
  bytes.erase(0, bytes.size() - rest.size());
  return text;
}

// One bad byte spoils a whole run of byte tokens, so a run waits for its end.
std::string TakeRun(std::string& bytes) {
  std::string run = std::exchange(bytes, {});
  if (CheckUtf8(run).broken == 0) return run;
  std::string text;
  for (size_t i = 0; i < run.size(); ++i) text += kReplacement;
  return text;
}

std::optional<char> ByteOf(std::string_view token) {
  if (token.size() != 6 || token.substr(0, 3) != "<0x" || token[5] != '>') {
    return std::nullopt;
  }
  uint8_t byte = 0;
  const char* end = token.data() + 5;
  if (std::from_chars(end - 2, end, byte, 16).ptr != end) return std::nullopt;
  return static_cast<char>(byte);
}

}  // namespace

DecodeStream::DecodeStream(std::shared_ptr<const Decoder> decoder,
                           DecodeOptions options)
    : decoder_(std::move(decoder)),
      options_(options),
      strippable_(decoder_->most_stripped) {}

Result<std::string> DecodeStream::Push(int64_t id) {
  if (id < 0) {
    return Status(StatusCode::kInvalidArgument,
                  "cannot decode the negative id " + std::to_string(id));
  }
  const Decoder& decoder = *decoder_;
  if (static_cast<size_t>(id) >= decoder.kinds.size ||
      decoder.kinds[id] == Decoder::kAbsent ||
      (decoder.kinds[id] == Decoder::kSpecial &&
       options_.skip_special_tokens)) {
    return std::string();
  }
  std::string storage;
  const Result<std::string_view> token =
      (started_ ? decoder.later : decoder.first)
          .Apply(decoder.tokens[id], storage);
  if (!token.ok()) return token.status();
  started_ = true;
  if (decoder.joining == Decoder::Joining::kByteLevel) {
    held_ += *token;
    return Stripped(TakeCharacters(held_, /*more_follow=*/true));
  }
  if (decoder.joining == Decoder::Joining::kByteFallback) {
    if (const std::optional<char> byte = ByteOf(*token)) {
      held_ += *byte;
      return std::string();
    }
  }
  return Stripped(TakeRun(held_).append(*token));
}

std::string DecodeStream::Finish() {
  std::string rest = Stripped(decoder_->joining == Decoder::Joining::kByteLevel
                                  ? TakeCharacters(held_, /*more_follow=*/false)
                                  : TakeRun(held_));
  *this = DecodeStream(decoder_, options_);
  return rest;
}

std::string DecodeStream::Stripped(std::string text) {
  const std::string_view unwanted = decoder_->stripped;
  while (strippable_ > 0 && text.compare(0, unwanted.size(), unwanted) == 0) {
    text.erase(0, unwanted.size());
    --strippable_;
  }
  if (!text.empty()) strippable_ = 0;
  return text;
}

}  // namespace ingot
