// Unigram finds the tokens whose scores have the highest sum.

#include <algorithm>
#include <cstddef>
#include <string>

#include "runtime/tokenizer/model.h"
#include "runtime/tokenizer/utf8.h"

namespace ingot::tokenizer_internal {
namespace {

class Unigram : public Model {
 public:
  explicit Unigram(Reader& reader)
      : Model(reader),
        scores_(reader.List<double>()),
        unknown_score_(reader.List<double>()[0]) {}

  Status Append(std::string_view word, Ids& ids) const override {
    std::vector<Path> best(word.size() + 1);
    INGOT_RETURN_IF_ERROR(Search(word, best));
    const size_t first = ids.size();
    for (size_t end = word.size(), start = 0; end > 0; end = start) {
      start = end - best[end].last.size;
      if (best[end].last.value != unknown()) {
        ids.push_back(best[end].last.value);
        continue;
      }
      while (start > 0 && best[start].last.value == unknown()) {
        start -= best[start].last.size;
      }
      const size_t before = ids.size();
      AppendUnknown(word.substr(start, end - start), ids);
      std::reverse(ids.begin() + before, ids.end());
    }
    std::reverse(ids.begin() + first, ids.end());
    return {};
  }

 private:
  // The best tokens for a prefix of the word.
  struct Path {
    double score = 0;
    Trie::Match last;
  };

  Status Search(std::string_view word, std::vector<Path>& best) const {
    for (size_t at = 0, size = 0; at < word.size(); at += size) {
      size = CharAt(word, at).size;
      const auto offer = [&](Trie::Match token, double score) {
        const double sum = best[at].score + score;
        Path& path = best[at + token.size];
        const bool better = path.last.size == 0 || sum > path.score;
        if (better) path = {sum, token};
        return better;
      };
      bool known = false;
      tokens().ForEachPrefix(word.substr(at), Trie::kRoot,
                             [&](Trie::Match token) {
                               offer(token, scores_[token.value]);
                               known = known || token.size == size;
                             });
      if (!known && offer({size, unknown()}, unknown_score_) &&
          unknown() == kNone) {
        return {StatusCode::kInvalidArgument,
                "the tokenizer has no token for '" +
                    std::string(word.substr(at, size)) + "', and no unk_id"};
      }
    }
    return {};
  }

  void AppendUnknown(std::string_view run, Ids& ids) const {
    if (const uint32_t id = tokens().Find(run); id != kNone) {
      ids.push_back(id);
    } else if (!AppendBytes(run, ids)) {
      ids.push_back(unknown());
    }
  }

  Array<double> scores_;
  double unknown_score_;
};

}  // namespace

std::unique_ptr<const Model> ReadUnigram(Reader& reader) {
  return std::make_unique<Unigram>(reader);
}

}  // namespace ingot::tokenizer_internal
