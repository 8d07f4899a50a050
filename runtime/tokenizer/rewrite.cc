#include "runtime/tokenizer/rewrite.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "runtime/tokenizer/pattern.h"
#include "runtime/tokenizer/utf8.h"

namespace ingot::tokenizer_internal {
namespace {

// Replaces each character by a string.
class MapChars : public Rewrite {
 public:
  explicit MapChars(Reader& reader) : table_(reader), results_(reader) {}

  Status Apply(std::string_view text, std::string& out) const override {
    size_t copied = 0;
    for (size_t at = 0, size = 0; at < text.size(); at += size) {
      const Char next = CharAt(text, at);
      size = next.size;
      const uint32_t index = table_[next.code];
      if (index == kUnchanged) continue;
      out += text.substr(copied, at - copied);
      copied = at + size;
      for (const char byte : results_[index]) {
        if (byte == kItself) {
          out += text.substr(at, size);
        } else {
          out += byte;
        }
      }
    }
    out += text.substr(copied);
    return {};
  }

 private:
  static constexpr uint32_t kUnchanged = 0;
  static constexpr char kItself = '\xFF';

  CharTable table_;
  Strings results_;
};

// Replaces each byte by a character.
class MapBytes : public Rewrite {
 public:
  explicit MapBytes(Reader& reader) : codes_(reader.List()) {}

  Status Apply(std::string_view text, std::string& out) const override {
    for (const uint8_t byte : text) AppendChar(codes_[byte], out);
    return {};
  }

 private:
  Array<uint32_t> codes_;
};

// Unicode's canonical ordering of combining marks.
class OrderMarks : public Rewrite {
 public:
  explicit OrderMarks(Reader& reader) : classes_(reader) {}

  Status Apply(std::string_view text, std::string& out) const override {
    out = text;
    for (size_t at = 0; at < text.size();) {
      const size_t end = SkipForward(classes_, text, at);
      const size_t next = at + CharAt(text, at).size;
      if (end > next)
        out.replace(at, end - at, Sort(text.substr(at, end - at)));
      at = std::max(end, next);
    }
    return {};
  }

 private:
  std::string Sort(std::string_view marks) const {
    std::vector<uint64_t> keys;  // The class, and then the place.
    for (size_t at = 0; at < marks.size(); at += CharAt(marks, at).size) {
      keys.push_back(uint64_t{classes_[CharAt(marks, at).code]} << 56 | at);
    }
    std::sort(keys.begin(), keys.end());
    std::string sorted;
    for (const uint64_t key : keys) {
      AppendChar(CharAt(marks, key << 8 >> 8).code, sorted);
    }
    return sorted;
  }

  CharTable classes_;
};

// Unicode's canonical composition, of text that is decomposed and in order.
class Compose : public Rewrite {
 public:
  explicit Compose(Reader& reader)
      : classes_(reader),
        seconds_(reader),
        pairs_(reader),
        composites_(reader.List()) {}

  Status Apply(std::string_view text, std::string& out) const override {
    uint32_t starter = kNone;
    std::string marks;  // Those since the starter that did not join it.
    uint32_t last_class = 0;
    const auto flush = [&] {
      if (starter != kNone) AppendChar(starter, out);
      out += marks;
      marks.clear();
    };
    for (size_t at = 0; at < text.size(); at += CharAt(text, at).size) {
      const uint32_t code = CharAt(text, at).code;
      const uint32_t own_class = classes_[code];
      const bool blocked = !marks.empty() && last_class >= own_class;
      const uint32_t pair =
          blocked ? kNone : pairs_.Find(seconds_[code], starter);
      if (pair != kNone) {
        starter = composites_[pair];
      } else if (own_class == 0) {
        flush();
        starter = code;
      } else {
        AppendChar(code, marks);
        last_class = own_class;
      }
    }
    flush();
    return {};
  }

 private:
  CharTable classes_;
  CharTable seconds_;  // Numbers the characters that can join a starter.
  PairIndex pairs_;
  Array<uint32_t> composites_;
};

class Replace : public Rewrite {
 public:
  explicit Replace(Reader& reader) : pattern_(reader), with_(reader.Text()) {}

  Status Apply(std::string_view text, std::string& out) const override {
    Matches matches(pattern_, text);
    size_t copied = 0;
    while (matches.Next()) {
      out += text.substr(copied, matches.begin() - copied);
      out += with_;
      copied = matches.end();
    }
    out += text.substr(copied);
    return matches.status();
  }

 private:
  Pattern pattern_;
  std::string_view with_;
};

class Prepend : public Rewrite {
 public:
  explicit Prepend(Reader& reader)
      : prefix_(reader.Text()), when_(reader.Choice<When>()) {}

  Status Apply(std::string_view text, std::string& out) const override {
    const bool skip = (when_ == When::kUnlessEmpty && text.empty()) ||
                      (when_ == When::kUnlessPresent &&
                       text.substr(0, prefix_.size()) == prefix_);
    if (!skip) out += prefix_;
    out += text;
    return {};
  }

 private:
  enum class When : uint8_t { kAlways, kUnlessEmpty, kUnlessPresent };

  std::string_view prefix_;
  When when_;
};

class Strip : public Rewrite {
 public:
  explicit Strip(Reader& reader)
      : spaces_(reader), left_(reader.Flag()), right_(reader.Flag()) {}

  Status Apply(std::string_view text, std::string& out) const override {
    if (left_) text.remove_prefix(SkipForward(spaces_, text, 0));
    out = right_ ? text.substr(0, SkipBack(spaces_, text, text.size())) : text;
    return {};
  }

 private:
  CharTable spaces_;
  bool left_;
  bool right_;
};

// SentencePiece's precompiled charsmap, applied as `tokenizers` applies it:
// the shortest key that a short grapheme starts with replaces all of it, and
// other graphemes are looked up a character at a time.
class Charsmap : public Rewrite {
 public:
  explicit Charsmap(Reader& reader)
      : grapheme_(reader), keys_(reader), results_(reader) {}

  Status Apply(std::string_view text, std::string& out) const override {
    Matches matches(grapheme_, text);
    while (!text.empty()) {
      size_t size = 1;
      if (!StartsWithLoneAscii(text)) {
        matches.Restart(text);
        if (!matches.Next()) return matches.status();
        size = matches.end();
      }
      AppendGrapheme(text.substr(0, size), out);
      text.remove_prefix(size);
    }
    return {};
  }

 private:
  static constexpr size_t kLongestWholeGrapheme = 5;

  static bool StartsWithLoneAscii(std::string_view text) {
    return text.size() > 1 && ((text[0] | text[1]) & 0x80) == 0 &&
           text[0] != '\r';
  }

  void AppendGrapheme(std::string_view grapheme, std::string& out) const {
    if (grapheme.size() <= kLongestWholeGrapheme && Map(grapheme, out)) return;
    while (!grapheme.empty()) {
      const std::string_view one = grapheme.substr(0, CharAt(grapheme, 0).size);
      if (!Map(one, out)) out += one;
      grapheme.remove_prefix(one.size());
    }
  }

  // No key starts with another, as the longer one could never be chosen.
  bool Map(std::string_view text, std::string& out) const {
    const uint32_t index = keys_.LongestPrefix(text).value;
    if (index != kNone) out += results_[index];
    return index != kNone;
  }

  Pattern grapheme_;
  Trie keys_;
  Strings results_;
};

template <typename Step>
std::unique_ptr<const Rewrite> Read(Reader& reader) {
  return std::make_unique<Step>(reader);
}

}  // namespace

std::unique_ptr<const Rewrite> ReadRewrite(Reader& reader) {
  // In the order of `Kind` in compiler/tokenizer/rewrites.py.
  constexpr decltype(&ReadRewrite) kReaders[] = {
      Read<MapChars>, Read<MapBytes>, Read<OrderMarks>, Read<Compose>,
      Read<Replace>,  Read<Prepend>,  Read<Strip>,      Read<Charsmap>};
  return kReaders[reader.Number()](reader);
}

Rewrites::Rewrites(Reader& reader) : steps_(reader.Number()) {
  for (auto& step : steps_) step = ReadRewrite(reader);
}

Result<std::string_view> Rewrites::Apply(std::string_view text,
                                         std::string& storage) const {
  std::string next;
  for (const auto& step : steps_) {
    next.clear();
    INGOT_RETURN_IF_ERROR(step->Apply(text, next));
    storage.swap(next);
    text = storage;
  }
  return text;
}

}  // namespace ingot::tokenizer_internal
