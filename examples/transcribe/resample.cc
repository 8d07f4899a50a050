#include "examples/transcribe/resample.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace transcribe {
namespace {

// How far the filter reaches each way, in samples at the lower rate.
constexpr double kReach = 64;
// As a share of the Nyquist frequency, where the window's main lobe then ends.
constexpr double kCutoff = 1 - 4 / kReach;

// A sinc under a Blackman-Harris window, at `x` samples of the lower rate.
double LowPass(double x) {
  if (std::abs(x) >= kReach) return 0;
  const double angle = M_PI * x / kReach;
  const double window = 0.35875 + 0.48829 * std::cos(angle) +
                        0.14128 * std::cos(2 * angle) +
                        0.01168 * std::cos(3 * angle);
  return x == 0 ? kCutoff : window * std::sin(M_PI * kCutoff * x) / (M_PI * x);
}

}  // namespace

std::vector<float> Resample(const std::vector<float>& samples, int64_t from,
                            int64_t to) {
  if (from == to) return samples;
  const int64_t size = samples.size();
  const int64_t count = (size * to + from - 1) / from;
  const double scale = std::min(1.0, static_cast<double>(to) / from);
  const auto reach = static_cast<int64_t>(std::ceil(kReach / scale));
  std::vector<float> result(count);
  std::vector<double> weights(2 * reach + 1);
  // Results that are `period` apart lie alike between two samples, so they
  // share their weights.
  const int64_t period = to / std::gcd(from, to);
  for (int64_t phase = 0; phase < std::min(period, count); ++phase) {
    const double offset = static_cast<double>(phase * from % to) / to;
    for (int64_t tap = -reach; tap <= reach; ++tap) {
      weights[tap + reach] = scale * LowPass((tap - offset) * scale);
    }
    for (int64_t i = phase; i < count; i += period) {
      const int64_t first = i * from / to - reach;
      const int64_t end = std::min(first + 2 * reach + 1, size);
      double sum = 0;
      for (int64_t j = std::max<int64_t>(first, 0); j < end; ++j) {
        sum += weights[j - first] * samples[j];
      }
      result[i] = static_cast<float>(sum);
    }
  }
  return result;
}

}  // namespace transcribe
