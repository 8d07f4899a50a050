// Chooses a token by its score.

#ifndef INGOT_RUNTIME_GENERATION_SAMPLER_H_
#define INGOT_RUNTIME_GENERATION_SAMPLER_H_

#include <cstdint>
#include <random>
#include <vector>

#include "runtime/generation/options.h"
#include "runtime/status.h"
#include "runtime/tensor.h"

namespace ingot::generation {

// The first of the highest. Fails if a score is NaN, or none is finite.
Result<int64_t> Likeliest(const Tensor<float>& scores);

class Sampler {
 public:
  // Fails for options outside their ranges.
  Status Start(const GenerateOptions& options);

  // Temperature applies first, then top-k, then top-p, as in transformers.
  Result<int64_t> Choose(const Tensor<float>& scores);

 private:
  struct Candidate {
    double weight;
    int64_t token;
  };

  // These two leave the likeliest candidates, and return their total weight.
  double KeepTopK();
  double KeepTopP(double total);

  double temperature_ = 0;
  size_t top_k_ = 0;
  double top_p_ = 1;
  // NOLINTNEXTLINE(bugprone-random-generator-seed): Start seeds it.
  std::mt19937_64 random_;
  std::vector<Candidate> candidates_;
};

}  // namespace ingot::generation

#endif  // INGOT_RUNTIME_GENERATION_SAMPLER_H_
