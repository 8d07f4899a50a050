#include "runtime/tokenizer/encoder.h"

#include <cstddef>
#include <string>

#include "runtime/tokenizer/utf8.h"

namespace ingot::tokenizer_internal {
namespace {

struct Piece {
  Piece Part(size_t begin, size_t end) const {
    return {text.substr(begin, end - begin), at_start && begin == 0};
  }

  std::string_view text;
  bool at_start;  // Whether nothing of the caller's text comes before it.
};

}  // namespace

// Takes each piece through all the steps before it looks at the next.
class Encoder::Call {
 public:
  Call(const Encoder& encoder, bool match_special, Ids& ids)
      : encoder_(encoder),
        match_special_(match_special),
        ids_(ids),
        rewritten_(encoder.steps_.size()) {}

  Status Run(std::string_view text) {
    return TakeAddedTokens(encoder_.raw_added_, {text, true}, &Call::Normalize);
  }

 private:
  Status Normalize(Piece piece) {
    const Result<std::string_view> text =
        encoder_.normalizer_.Apply(piece.text, normalized_);
    if (!text.ok()) return text.status();
    return TakeAddedTokens(encoder_.normalized_added_, {*text, piece.at_start},
                           &Call::PreTokenize);
  }

  Status PreTokenize(Piece piece) { return RunStep(0, piece); }

  // Gives what lies between the tokens to `next`.
  Status TakeAddedTokens(const Trie& tokens, Piece piece,
                         Status (Call::*next)(Piece)) {
    const std::string_view text = piece.text;
    size_t done = 0;
    for (size_t at = 0; !tokens.empty() && at < text.size();) {
      const Trie::Match match = tokens.LongestPrefix(text.substr(at));
      size_t begin = at;
      at += match.value == kNone ? 1 : match.size;
      if (match.value == kNone) continue;
      const AddedToken& token = encoder_.added_[match.value];
      if (token.special && !match_special_) continue;
      if (token.single_word && TouchesWord(text, begin, at)) continue;
      if (token.strips_left && begin > done) {
        begin = SkipBack(encoder_.spaces_, text, begin);
      }
      if (begin > done) {
        INGOT_RETURN_IF_ERROR((this->*next)(piece.Part(done, begin)));
      }
      const size_t end =
          token.strips_right ? SkipForward(encoder_.spaces_, text, at) : at;
      // A token of spaces is gone if the one before has stripped them all.
      if (!token.strips_left || end > done) ids_.push_back(token.id);
      done = end;
    }
    if (done == text.size()) return {};
    return (this->*next)(piece.Part(done, text.size()));
  }

  bool TouchesWord(std::string_view text, size_t begin, size_t end) const {
    const CharTable& word = encoder_.word_chars_;
    return (begin > 0 && word[CharBefore(text, begin).code]) ||
           (end < text.size() && word[CharAt(text, end).code]);
  }

  Status RunStep(size_t index, Piece piece) {
    if (piece.text.empty()) return {};
    if (index == encoder_.steps_.size()) {
      return encoder_.model_->Append(piece.text, ids_);
    }
    const Step& step = encoder_.steps_[index];
    if (step.pattern) return Split(*step.pattern, index, piece);
    if (piece.at_start || !step.only_at_start) {
      rewritten_[index].clear();
      INGOT_RETURN_IF_ERROR(step.rewrite->Apply(piece.text, rewritten_[index]));
      piece.text = rewritten_[index];
    }
    return RunStep(index + 1, piece);
  }

  static bool Joins(Behavior behavior, bool previous_matches, bool matches) {
    switch (behavior) {
      case Behavior::kMergedWithPrevious:
        return matches && !previous_matches;
      case Behavior::kMergedWithNext:
        return previous_matches && !matches;
      case Behavior::kContiguous:
        return previous_matches == matches;
      default:
        return false;
    }
  }

  Status Split(const Pattern& pattern, size_t index, Piece piece) {
    const Step& step = encoder_.steps_[index];
    // The part that is still growing, and whether its last span matched.
    size_t begin = 0;
    size_t end = 0;
    bool matched = false;
    const auto flush = [&] {
      const Piece part = piece.Part(begin, end);
      begin = end;
      if (matched && step.behavior == Behavior::kRemoved) return Status();
      return RunStep(index + 1, part);
    };
    const auto add_span = [&](size_t span_end, bool matches) {
      Status status =
          Joins(step.behavior, matched, matches) ? Status() : flush();
      end = span_end;
      matched = matches;
      return status;
    };
    Matches matches(pattern, piece.text);
    while (matches.Next()) {
      if (matches.begin() > end) {
        INGOT_RETURN_IF_ERROR(add_span(matches.begin(), step.invert));
      }
      INGOT_RETURN_IF_ERROR(add_span(matches.end(), !step.invert));
    }
    INGOT_RETURN_IF_ERROR(matches.status());
    if (end < piece.text.size()) {
      INGOT_RETURN_IF_ERROR(add_span(piece.text.size(), step.invert));
    }
    return flush();
  }

  const Encoder& encoder_;
  bool match_special_;
  Ids& ids_;
  std::string normalized_;
  std::vector<std::string> rewritten_;  // For each step.
};

Encoder::Step::Step(Reader& reader) {
  if (reader.Flag()) {
    pattern.emplace(reader);
    behavior = reader.Choice<Behavior>();
    invert = reader.Flag();
  } else {
    rewrite = ReadRewrite(reader);
    only_at_start = reader.Flag();
  }
}

Encoder::Encoder(Reader& reader)
    : added_(reader.List<AddedToken>()),
      all_added_(reader),
      raw_added_(reader),
      normalized_added_(reader),
      spaces_(reader),
      word_chars_(reader),
      normalizer_(reader) {
  for (uint32_t left = reader.Number(); left > 0; --left) {
    steps_.emplace_back(reader);
  }
  // In the order of `MODELS` in compiler/tokenizer/models.py.
  constexpr decltype(&ReadBpe) kReaders[] = {ReadWordPiece, ReadBpe,
                                             ReadUnigram};
  model_ = kReaders[reader.Number()](reader);
}

Status Encoder::Encode(std::string_view text, bool match_special,
                       Ids& ids) const {
  return Call(*this, match_special, ids).Run(text);
}

uint32_t Encoder::Find(std::string_view token) const {
  const uint32_t place = all_added_.Find(token);
  return place == kNone ? model_->tokens().Find(token) : added_[place].id;
}

}  // namespace ingot::tokenizer_internal
