// Embeds sentences with all-MiniLM-L6-v2. The model's code, its weights and
// its tokenizer are all linked in.

#include <cstdint>
#include <cstdio>
#include <numeric>
#include <span>
#include <string_view>

#include "examples/embed/minilm.h"
#include "examples/embed/minilm_tokenizer.h"

namespace {

constexpr char kUsage[] =
    "usage: embed SENTENCE SENTENCE     prints their cosine similarity\n"
    "       embed --vectors SENTENCE... prints one embedding per line\n";

// Returns a unit vector for each sentence, as the rows of a matrix.
ingot::Tensor<float> Embed(std::span<char* const> sentences) {
  const auto tokenizer = ingot::models::MinilmTokenizer::Load().value();
  const ingot::EncodeOptions options = {
      // Where sentence-transformers truncates this model's input.
      .truncation = ingot::Truncation{.max_length = 256},
      .padding = ingot::Padding{.id = tokenizer.TokenId("[PAD]").value()}};
  const ingot::Encoding batch =
      tokenizer.EncodeBatch({sentences.begin(), sentences.end()}, options)
          .value();
  auto model = ingot::models::Minilm::Load().value();
  return model
      .embed({batch.ids, batch.shape}, {batch.attention_mask, batch.shape})
      .value();
}

void PrintVectors(const ingot::Tensor<float>& vectors) {
  const int64_t width = vectors.shape()[1];
  int64_t printed = 0;
  for (const float value : vectors) {
    std::printf("%.9g%c", value, ++printed % width == 0 ? '\n' : ' ');
  }
}

void PrintSimilarity(const ingot::Tensor<float>& pair) {
  const float* first = pair.data();
  const float* second = first + pair.shape()[1];
  std::printf("similarity: %.4f\n",
              std::inner_product(first, second, second, 0.0));
}

}  // namespace

int main(int argc, char** argv) try {
  const std::span<char* const> arguments(argv + 1, argv + argc);
  if (arguments.size() >= 2 && std::string_view(arguments[0]) == "--vectors") {
    PrintVectors(Embed(arguments.subspan(1)));
  } else if (arguments.size() == 2) {
    PrintSimilarity(Embed(arguments));
  } else {
    std::fputs(kUsage, stderr);
    return 2;
  }
} catch (const ingot::Error& error) {
  std::fprintf(stderr, "embed: %s\n", error.what());
  return 1;
}
