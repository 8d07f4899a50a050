// The tables that DecodeStream works from.

#ifndef INGOT_RUNTIME_TOKENIZER_DECODER_H_
#define INGOT_RUNTIME_TOKENIZER_DECODER_H_

#include <cstdint>
#include <string_view>

#include "runtime/tokenizer/rewrite.h"
#include "runtime/tokenizer/tables.h"

namespace ingot::tokenizer_internal {

struct Decoder {
  // What the bytes of rewritten tokens mean.
  enum class Joining : uint8_t {
    kText,
    kByteLevel,     // Any bytes, so a character may span tokens.
    kByteFallback,  // Text, but for tokens such as <0x41>.
  };

  enum Kind : uint8_t { kAbsent, kOrdinary, kSpecial };

  explicit Decoder(Reader& reader)
      : kinds(reader.List<Kind>()),
        tokens(reader),
        first(reader),
        later(reader),
        joining(reader.Choice<Joining>()),
        stripped(reader.Text()),
        most_stripped(reader.Number()) {}

  Array<Kind> kinds;
  Strings tokens;
  Rewrites first;  // For the first token of a text.
  Rewrites later;
  Joining joining;
  // A character that is dropped from the start of the text, and how often.
  std::string_view stripped;
  uint32_t most_stripped;
};

}  // namespace ingot::tokenizer_internal

#endif  // INGOT_RUNTIME_TOKENIZER_DECODER_H_
