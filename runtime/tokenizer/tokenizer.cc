#include "runtime/tokenizer/tokenizer.h"

#include <optional>
#include <string_view>

#include "runtime/tokenizer/decoder.h"
#include "runtime/tokenizer/encoder.h"
#include "runtime/tokenizer/layout.h"
#include "runtime/tokenizer/utf8.h"

namespace ingot {
namespace tokenizer_internal {

struct Pipeline {
  explicit Pipeline(Reader& reader)
      : encoder(reader), layout(reader), decoder(reader) {}

  Encoder encoder;
  Layout layout;
  Decoder decoder;
};

namespace {

struct Input {
  std::string_view first;
  std::optional<std::string_view> second;
};

Status EncodeText(const Encoder& encoder, const char* name,
                  std::string_view text, const EncodeOptions& options,
                  Ids& ids) {
  if (const Validity check = CheckUtf8(text); check.broken > 0) {
    return {StatusCode::kInvalidArgument, std::string(name) +
                                              " is not valid UTF-8 at byte " +
                                              std::to_string(check.valid)};
  }
  return encoder.Encode(text, options.match_special_tokens, ids);
}

Result<Row> EncodeRow(const Pipeline& pipeline, const Input& input,
                      const EncodeOptions& options) {
  Ids first;
  INGOT_RETURN_IF_ERROR(EncodeText(pipeline.encoder,
                                   input.second ? "the first text" : "the text",
                                   input.first, options, first));
  if (!input.second) return pipeline.layout.MakeRow(first, nullptr, options);
  Ids second;
  INGOT_RETURN_IF_ERROR(EncodeText(pipeline.encoder, "the second text",
                                   *input.second, options, second));
  return pipeline.layout.MakeRow(first, &second, options);
}

Result<Encoding> EncodeRows(const Pipeline& pipeline,
                            const std::vector<Input>& inputs,
                            const EncodeOptions& options) {
  std::vector<Row> rows(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    Result<Row> row = EncodeRow(pipeline, inputs[i], options);
    if (!row.ok()) {
      if (inputs.size() == 1) return row.status();
      return row.status().WithContext("row " + std::to_string(i));
    }
    rows[i] = std::move(*row);
  }
  return pipeline.layout.Pad(rows, options);
}

}  // namespace
}  // namespace tokenizer_internal

using tokenizer_internal::EncodeRows;
using tokenizer_internal::Input;

Result<Tokenizer> Tokenizer::FromPrepared(const char* data) {
  tokenizer_internal::Reader reader(data);
  auto pipeline = std::make_shared<tokenizer_internal::Pipeline>(reader);
  INGOT_RETURN_IF_ERROR(reader.status());
  return Tokenizer(std::move(pipeline));
}

Result<Encoding> Tokenizer::Encode(StringRef text,
                                   const EncodeOptions& options) const {
  return EncodeRows(*pipeline_, {Input{text.As<std::string_view>(), {}}},
                    options);
}

Result<Encoding> Tokenizer::EncodePair(StringRef first, StringRef second,
                                       const EncodeOptions& options) const {
  const Input pair{first.As<std::string_view>(), second.As<std::string_view>()};
  return EncodeRows(*pipeline_, {pair}, options);
}

Result<Encoding> Tokenizer::EncodeBatch(const std::vector<std::string>& texts,
                                        const EncodeOptions& options) const {
  std::vector<Input> inputs(texts.size());
  for (size_t i = 0; i < texts.size(); ++i) inputs[i].first = texts[i];
  return EncodeRows(*pipeline_, inputs, options);
}

Result<Encoding> Tokenizer::EncodePairBatch(
    const std::vector<std::pair<std::string, std::string>>& pairs,
    const EncodeOptions& options) const {
  std::vector<Input> inputs(pairs.size());
  for (size_t i = 0; i < pairs.size(); ++i) {
    inputs[i] = {pairs[i].first, pairs[i].second};
  }
  return EncodeRows(*pipeline_, inputs, options);
}

Result<std::string> Tokenizer::Decode(const std::vector<int64_t>& ids,
                                      DecodeOptions options) const {
  DecodeStream stream = NewDecodeStream(options);
  std::string text;
  for (const int64_t id : ids) {
    const Result<std::string> piece = stream.Push(id);
    if (!piece.ok()) return piece.status();
    text += *piece;
  }
  text += stream.Finish();
  return text;
}

DecodeStream Tokenizer::NewDecodeStream(DecodeOptions options) const {
  return DecodeStream({pipeline_, &pipeline_->decoder}, options);
}

Result<int64_t> Tokenizer::TokenId(StringRef token) const {
  const uint32_t id = pipeline_->encoder.Find(token.As<std::string_view>());
  if (id != tokenizer_internal::kNone) return int64_t{id};
  return Status(StatusCode::kInvalidArgument,
                "the tokenizer has no token '" + token.As<std::string>() + "'");
}

int64_t Tokenizer::vocabulary_size() const {
  return static_cast<int64_t>(pipeline_->decoder.kinds.size);
}

}  // namespace ingot
