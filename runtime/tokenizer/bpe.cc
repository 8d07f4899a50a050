// Byte-pair encoding starts from characters, and merges neighbours by rank.

#include <algorithm>
#include <cstddef>
#include <functional>
#include <string>

#include "runtime/tokenizer/model.h"
#include "runtime/tokenizer/utf8.h"

namespace ingot::tokenizer_internal {
namespace {

class Bpe : public Model {
 public:
  explicit Bpe(Reader& reader)
      : Model(reader),
        prefix_(reader.Text()),
        suffix_(reader.Text()),
        fuse_unknown_(reader.Flag()),
        whole_words_first_(reader.Flag()),
        pairs_(reader),
        ranks_(reader.List()),
        merged_(reader.List()) {}

  Status Append(std::string_view word, Ids& ids) const override {
    const uint32_t whole = whole_words_first_ ? tokens().Find(word) : kNone;
    if (whole != kNone) {
      ids.push_back(whole);
      return {};
    }
    const size_t first = ids.size();
    AppendChars(word, ids);
    if (ids.size() - first >= kNone) {
      return {StatusCode::kInvalidArgument, "a word is longer than 4 GB"};
    }
    const auto count = static_cast<uint32_t>(ids.size() - first);
    if (count > 1) ids.resize(first + Merge(&ids[first], count));
    return {};
  }

 private:
  struct Link {
    uint32_t previous;
    uint32_t next;
  };

  void AppendChars(std::string_view word, Ids& ids) const {
    // As in `tokenizers`, it waits for a known character, even past bytes.
    bool unknown_waits = false;
    std::string affixed;
    for (size_t at = 0, end = 0; at < word.size(); at = end) {
      end = at + CharAt(word, at).size;
      std::string_view token = word.substr(at, end - at);
      if (!prefix_.empty() || !suffix_.empty()) {
        affixed = at > 0 ? prefix_ : "";
        affixed += token;
        if (end == word.size()) affixed += suffix_;
        token = affixed;
      }
      if (const uint32_t id = tokens().Find(token); id != kNone) {
        if (unknown_waits) ids.push_back(unknown());
        unknown_waits = false;
        ids.push_back(id);
      } else if (!AppendBytes(token, ids) && unknown() != kNone) {
        if (unknown_waits && !fuse_unknown_) ids.push_back(unknown());
        unknown_waits = true;
      }
    }
    if (unknown_waits) ids.push_back(unknown());
  }

  // Merges in place, and returns how many ids are left. A heap keeps a long
  // word from taking quadratic time.
  size_t Merge(int64_t* ids, uint32_t count) const {
    std::vector<Link> links(count);
    std::vector<uint64_t> heap;  // The rank, and then the left id's place.
    heap.reserve(count);
    const auto merge_at = [&](uint32_t left) {
      if (left == kNone || links[left].next >= count) return kNone;
      return pairs_.Find(static_cast<uint32_t>(ids[left]),
                         static_cast<uint32_t>(ids[links[left].next]));
    };
    const auto offer = [&](uint32_t left) {
      const uint32_t pair = merge_at(left);
      if (pair == kNone) return;
      heap.push_back(uint64_t{ranks_[pair]} << 32 | left);
      std::push_heap(heap.begin(), heap.end(), std::greater<>());
    };
    for (uint32_t i = 0; i < count; ++i) {
      links[i] = {i == 0 ? kNone : i - 1, i + 1};
      offer(i);
    }
    while (!heap.empty()) {
      std::pop_heap(heap.begin(), heap.end(), std::greater<>());
      const auto left = static_cast<uint32_t>(heap.back());
      const uint32_t id = merged_[heap.back() >> 32];
      heap.pop_back();
      const uint32_t pair = merge_at(left);
      // An earlier merge may have taken either side.
      if (pair == kNone || merged_[ranks_[pair]] != id) continue;
      const uint32_t right = links[left].next;
      const uint32_t after = links[right].next;
      ids[left] = id;
      links[left].next = after;
      links[right].next = kNone;
      if (after < count) links[after].previous = left;
      offer(links[left].previous);
      offer(left);
    }
    size_t kept = 0;
    for (uint32_t i = 0; i < count; i = links[i].next) ids[kept++] = ids[i];
    return kept;
  }

  std::string_view prefix_;
  std::string_view suffix_;
  bool fuse_unknown_;
  bool whole_words_first_;
  PairIndex pairs_;
  Array<uint32_t> ranks_;   // By place in `pairs_`.
  Array<uint32_t> merged_;  // By rank.
};

}  // namespace

std::unique_ptr<const Model> ReadBpe(Reader& reader) {
  return std::make_unique<Bpe>(reader);
}

}  // namespace ingot::tokenizer_internal
