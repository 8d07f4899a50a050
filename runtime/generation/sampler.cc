#include "runtime/generation/sampler.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace ingot::generation {
namespace {

// Ties go by token, so that a seed means the same with every C++ library.
constexpr auto kIsLikelier = [](const auto& a, const auto& b) {
  return a.weight != b.weight ? a.weight > b.weight : a.token < b.token;
};

}  // namespace

Result<int64_t> Likeliest(const Tensor<float>& scores) {
  float highest = -std::numeric_limits<float>::infinity();
  int64_t token = 0;
  for (const float& score : scores) {
    if (score <= highest) continue;
    highest = score;
    token = &score - scores.data();
    if (std::isnan(score)) break;
  }
  if (std::isfinite(highest)) return token;
  return Status(StatusCode::kCheck,
                "the model gave no finite score for the next token; if its "
                "type is f16, build it in bf16 or f32");
}

Status Sampler::Start(const GenerateOptions& options) {
  const char* fault = nullptr;
  if (!std::isfinite(options.temperature) || options.temperature < 0) {
    fault = "temperature must be 0 or more";
  } else if (options.top_k < 0) {
    fault = "top_k must be 0 or more";
  } else if (std::isnan(options.top_p) || options.top_p < 0 ||
             options.top_p > 1) {
    fault = "top_p must be from 0 to 1";
  } else if (options.temperature == 0 &&
             (options.top_k > 1 || options.top_p < 1)) {
    fault = "top_k and top_p need a temperature above 0";
  }
  if (fault != nullptr) return {StatusCode::kInvalidArgument, fault};
  temperature_ = options.temperature;
  top_k_ = static_cast<size_t>(options.top_k);
  top_p_ = options.top_p;
  if (temperature_ > 0)
    random_.seed(options.seed ? *options.seed : std::random_device()());
  return {};
}

Result<int64_t> Sampler::Choose(const Tensor<float>& scores) {
  Result<int64_t> likeliest = Likeliest(scores);
  if (temperature_ == 0 || !likeliest.ok()) return likeliest;
  const double highest = scores.data()[*likeliest];
  candidates_.clear();
  for (const float& score : scores) {
    const auto exponent = static_cast<float>((score - highest) / temperature_);
    const float weight = std::exp(exponent);
    if (weight > 0) candidates_.push_back({weight, &score - scores.data()});
  }
  const double total = KeepTopP(KeepTopK());
  // 53 random bits, as the standard's distributions differ between libraries.
  double left = std::ldexp(static_cast<double>(random_() >> 11), -53) * total;
  for (const Candidate& candidate : candidates_) {
    left -= candidate.weight;
    if (left < 0) return candidate.token;
  }
  return candidates_.back().token;
}

double Sampler::KeepTopK() {
  if (top_k_ > 0 && top_k_ < candidates_.size()) {
    const auto end = candidates_.begin() + static_cast<ptrdiff_t>(top_k_);
    std::partial_sort(candidates_.begin(), end, candidates_.end(), kIsLikelier);
    candidates_.erase(end, candidates_.end());
  }
  double total = 0;
  for (const Candidate& candidate : candidates_) total += candidate.weight;
  return total;
}

double Sampler::KeepTopP(double total) {
  if (top_p_ == 1) return total;
  // Tokens this light cannot add up to what is dropped, and need no sorting.
  const double light =
      (1 - top_p_) * total / static_cast<double>(candidates_.size() + 1);
  candidates_.erase(
      std::remove_if(candidates_.begin(), candidates_.end(),
                     [&](const Candidate& c) { return c.weight < light; }),
      candidates_.end());
  std::sort(candidates_.begin(), candidates_.end(), kIsLikelier);
  double kept = 0;
  size_t count = 0;
  while (count < candidates_.size() && (count == 0 || kept < top_p_ * total))
    kept += candidates_[count++].weight;
  candidates_.resize(count);
  return kept;
}

}  // namespace ingot::generation
