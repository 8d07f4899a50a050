// Continues a text with distilgpt2, always choosing the likeliest token.

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "examples/generate/gpt2.h"
#include "examples/generate/gpt2_tokenizer.h"

namespace {

constexpr int64_t kLayers = 6;
constexpr int64_t kHeads = 12;
constexpr int64_t kHeadWidth = 64;
constexpr int64_t kContext = 1024;
constexpr int64_t kEndOfText = 50256;

void Print(const std::string& text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

void Generate(const ingot::Tokenizer& tokenizer,
              const std::vector<int64_t>& prompt, int64_t count) {
  auto model = ingot::models::Gpt2::Load().value();
  const std::vector<float> nothing;
  auto next = model
                  .step({prompt, {1, std::ssize(prompt)}},
                        {nothing, {kLayers, 2, 1, kHeads, 0, kHeadWidth}})
                  .value();
  ingot::DecodeStream stream = tokenizer.NewDecodeStream();
  while (next.token[0] != kEndOfText) {
    Print(stream.Push(next.token[0]).value());
    if (--count == 0) break;
    // Each result is also an input, and keeps its memory from step to step.
    const ingot::Status status = model.step(next.token, next.cache, &next);
    if (!status.ok()) throw ingot::Error(status);
  }
  Print(stream.Finish());
}

}  // namespace

int main(int argc, char** argv) try {
  const int64_t count = argc == 3 ? std::strtoll(argv[2], nullptr, 10) : 30;
  if (argc < 2 || argc > 3 || *argv[1] == 0 || count < 1) {
    std::fputs("usage: generate TEXT [COUNT]    adds COUNT tokens, or 30\n",
               stderr);
    return 2;
  }
  const auto tokenizer = ingot::models::Gpt2Tokenizer::Load().value();
  const std::vector<int64_t> prompt = tokenizer.Encode(argv[1]).value().ids;
  if (count > kContext - std::ssize(prompt)) {
    std::fputs("generate: the text and its sequel must fit 1024 tokens\n",
               stderr);
    return 2;
  }
  std::fputs(argv[1], stdout);
  Generate(tokenizer, prompt, count);
  std::puts("");
} catch (const ingot::Error& error) {
  std::fprintf(stderr, "generate: %s\n", error.what());
  return 1;
}
