// The least that a user of `neuron` would link.

#include <cstdio>

#include "tests/runtime/figures/neuron.h"

int main() {
  const float x[5] = {1, 2, 3, 4, 5};
  std::printf("%g\n",
              ingot::models::Neuron::Load()->forward({x, {1, 5}}).value()[0]);
}
