// Starts, computes one result of `mlp`, and ends.

#include <cstdio>

#include "tests/runtime/figures/mlp.h"

int main() {
  const float x[256] = {1};
  std::printf("%g\n",
              ingot::models::Mlp::Load()->forward({x, {1, 256}}).value()[0]);
}
