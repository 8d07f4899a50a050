#include <cstdio>
#include <vector>

#include "scorer/scorer.h"

int main() {
  auto model = acme::ranking::Ranker::Load().value();
  const std::vector<float> x = {1, 10, 100};
  std::printf("%g\n", model.forward({x, {1, 3}}).value()[0]);
}
