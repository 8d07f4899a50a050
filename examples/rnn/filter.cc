// Runs one program on signals of several lengths, and prints the last output
// for each. The weights are random, so the numbers mean nothing.

#include <cmath>
#include <cstddef>
#include <cstdio>
#include <vector>

#include "examples/rnn/rnn.h"

int main() try {
  auto model = ingot::models::Rnn::Load().value();
  for (const size_t steps : {1, 80, 120, 4096}) {
    std::vector<float> signal(steps);
    for (size_t t = 0; t < steps; ++t) {
      signal[t] = std::sin(0.1F * static_cast<float>(t));
    }
    const ingot::Tensor<float> y =
        model.forward({signal, {steps, 1, 1}}).value();
    std::printf("%4zu steps: %.6f\n", steps, *(y.end() - 1));
  }
} catch (const ingot::Error& error) {
  std::fprintf(stderr, "filter: %s\n", error.what());
  return 1;
}
