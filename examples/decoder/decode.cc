// Continues a prompt greedily. The weights are random, so the tokens mean
// nothing.

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <vector>

#include "examples/decoder/decoder.h"

int main() try {
  auto model = ingot::models::Decoder::Load().value();
  const std::vector<int64_t> prompt = {3, 1, 4, 1, 5};
  ingot::Tensor<float> scores =
      model.prefill({prompt, {prompt.size()}}).value();
  for (int step = 0; step < 10; ++step) {
    const int64_t token =
        std::max_element(scores.begin(), scores.end()) - scores.begin();
    std::printf("%" PRId64 "\n", token);
    // This form reuses the result's memory, and allocates nothing.
    const ingot::Status status = model.decode({&token, {1}}, &scores);
    if (!status.ok()) throw ingot::Error(status);
  }
} catch (const ingot::Error& error) {
  std::fprintf(stderr, "decode: %s\n", error.what());
  return 1;
}
