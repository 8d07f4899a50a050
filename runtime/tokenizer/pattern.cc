#include "runtime/tokenizer/pattern.h"

#include <oniguruma.h>

#include <climits>
#include <string>

#include "runtime/tokenizer/utf8.h"

namespace ingot::tokenizer_internal {
namespace {

const OnigUChar* Bytes(std::string_view text) {
  return reinterpret_cast<const OnigUChar*>(text.data());
}

std::string Explain(int code, OnigErrorInfo* details) {
  OnigUChar message[ONIG_MAX_ERROR_MESSAGE_LEN];
  onig_error_code_to_str(message, code, details);
  return reinterpret_cast<const char*>(message);
}

int Compile(std::string_view text, OnigRegex* regex, OnigErrorInfo* details) {
  OnigEncoding utf8 = ONIG_ENCODING_UTF8;
  static const int kInitialized = onig_initialize(&utf8, 1);
  if (kInitialized != ONIG_NORMAL) return kInitialized;
  return onig_new(regex, Bytes(text), Bytes(text) + text.size(),
                  ONIG_OPTION_NONE, utf8, ONIG_SYNTAX_ONIGURUMA, details);
}

}  // namespace

Pattern::Pattern(Reader& reader) : kind_(reader.Choice<Kind>()) {
  if (kind_ == Kind::kSet) {
    set_.emplace(reader);
    return;
  }
  text_ = reader.Text();
  if (kind_ == Kind::kLiteral) return;
  OnigRegex regex = nullptr;
  OnigErrorInfo details = {};
  if (const int code = Compile(text_, &regex, &details); code != ONIG_NORMAL) {
    reader.Fail({StatusCode::kUnsupported,
                 "cannot compile the tokenizer's pattern " +
                     std::string(text_) + ": " + Explain(code, &details)});
  }
  regex_.reset(regex);
}

void Pattern::Free::operator()(OnigRegex regex) const { onig_free(regex); }

void Matches::Free::operator()(OnigRegion* region) const {
  onig_region_free(region, /*free_self=*/1);
}

bool Matches::Next() {
  if (pattern_.kind_ == Pattern::Kind::kSet) return NextInSet();
  if (pattern_.kind_ == Pattern::Kind::kRegex) return NextOfRegex();
  begin_ = text_.find(pattern_.text_, end_);
  if (begin_ == std::string_view::npos) return false;
  end_ = begin_ + pattern_.text_.size();
  return true;
}

void Matches::Restart(std::string_view text) {
  text_ = text;
  begin_ = end_ = 0;
  matched_ = false;
}

bool Matches::NextInSet() {
  while (end_ < text_.size()) {
    const Char next = CharAt(text_, end_);
    begin_ = end_;
    end_ += next.size;
    if ((*pattern_.set_)[next.code]) return true;
  }
  return false;
}

bool Matches::NextOfRegex() {
  const size_t from = end_;
  if (text_.empty() || !Search(from)) return false;
  // An empty match does not count where the last match ended.
  if (matched_ && end_ == from) {
    return from < text_.size() && Search(from + CharAt(text_, from).size);
  }
  matched_ = true;
  return true;
}

bool Matches::Search(size_t from) {
  if (text_.size() > INT_MAX) {
    status_ = {StatusCode::kInvalidArgument, "the text is longer than 2 GB"};
    return false;
  }
  if (!region_) region_.reset(onig_region_new());
  const OnigUChar* first = Bytes(text_);
  const OnigUChar* last = first + text_.size();
  const int code =
      region_ ? onig_search(pattern_.regex_.get(), first, last, first + from,
                            last, region_.get(), ONIG_OPTION_NONE)
              : ONIGERR_MEMORY;
  if (code == ONIG_MISMATCH) return false;
  if (code < 0) {
    status_ = {StatusCode::kInvalidArgument,
               "the tokenizer's pattern failed on this text: " +
                   Explain(code, nullptr)};
    return false;
  }
  begin_ = region_->beg[0];
  end_ = region_->end[0];
  return true;
}

size_t SkipForward(const CharTable& set, std::string_view text, size_t at) {
  while (at < text.size() && set[CharAt(text, at).code]) {
    at += CharAt(text, at).size;
  }
  return at;
}

size_t SkipBack(const CharTable& set, std::string_view text, size_t end) {
  while (end > 0 && set[CharBefore(text, end).code]) {
    end -= CharBefore(text, end).size;
  }
  return end;
}

}  // namespace ingot::tokenizer_internal
