#include <vector>

#include "plugin/scorer.h"
#include "scorer/scorer.h"

float TripledScore() {
  auto ranker = acme::ranking::Ranker::Load().value();
  auto tripler = ingot::models::Ranker::Load().value();
  const std::vector<float> x = {1, 10, 100};
  const float score = ranker.forward({x, {1, 3}}).value()[0];
  return tripler.forward({&score, {1}}).value()[0];
}
