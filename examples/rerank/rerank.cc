// Orders passages by how well they answer a query, with ms-marco-MiniLM-L6-v2.

#include <algorithm>
#include <cstdio>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "examples/rerank/reranker.h"
#include "examples/rerank/reranker_tokenizer.h"

int main(int argc, char** argv) try {
  if (argc < 3) {
    std::fputs("usage: rerank QUERY PASSAGE...\n", stderr);
    return 2;
  }
  const auto tokenizer = ingot::models::RerankerTokenizer::Load().value();
  auto model = ingot::models::Reranker::Load().value();
  ingot::EncodeOptions options;
  options.truncation = ingot::Truncation{512};
  options.padding = ingot::Padding{tokenizer.TokenId("[PAD]").value()};

  constexpr int kBatch = 64;
  std::multimap<float, std::string, std::greater<>> ranked;
  for (int first = 2; first < argc; first += kBatch) {
    std::vector<std::pair<std::string, std::string>> pairs;
    for (int i = first; i < std::min(first + kBatch, argc); ++i)
      pairs.emplace_back(argv[1], argv[i]);
    const ingot::Encoding in =
        tokenizer.EncodePairBatch(pairs, options).value();
    const ingot::Tensor<float> scores =
        model
            .forward({in.ids, in.shape}, {in.attention_mask, in.shape},
                     {in.type_ids, in.shape})
            .value();
    for (size_t i = 0; i < pairs.size(); ++i)
      ranked.emplace(scores[i], pairs[i].second);
  }
  for (const auto& [score, passage] : ranked)
    std::printf("%.4f\t%s\n", score, passage.c_str());
} catch (const ingot::Error& error) {
  std::fprintf(stderr, "rerank: %s\n", error.what());
  return 1;
}
