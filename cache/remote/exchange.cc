#include "cache/remote/exchange.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <thread>
#include <utility>

namespace ingot::cache {
namespace {

// Bazel's: doubling from 100 ms to at most 5 s, give or take a tenth.
Clock::duration Backoff(uint64_t failures) {
  std::random_device random;
  const double seconds =
      std::min(std::ldexp(0.05, static_cast<int>(failures)), 5.0) *
      std::uniform_real_distribution(0.9, 1.1)(random);
  return std::chrono::duration_cast<Clock::duration>(
      std::chrono::duration<double>(seconds));
}

}  // namespace

Exchange::Exchange(Limit limit, Clock::duration patience, uint64_t retries,
                   std::stop_token stop)
    : limit_(limit),
      patience_(patience),
      retries_(retries),
      stop_(std::move(stop)),
      deadline_(Clock::now() + patience) {}

bool Exchange::HasTimedOut() {
  if (!stop_.stop_requested() && Clock::now() < deadline_ - reserved_)
    return false;
  Fail("timed out");
  return true;
}

void Exchange::NoteProgress() {
  if (limit_ == Limit::kSilence) deadline_ = Clock::now() + patience_;
}

void Exchange::Reserve(double share) {
  reserved_ = std::chrono::duration_cast<Clock::duration>(
      std::max(deadline_ - Clock::now(), Clock::duration()) * share);
}

std::optional<Clock::time_point> Exchange::RetryTime(uint64_t failures,
                                                     const std::string& cause) {
  const Clock::time_point time = Clock::now() + Backoff(failures);
  if (failures <= retries_ && time < deadline_ - reserved_) return time;
  Fail(cause);
  return std::nullopt;
}

bool Exchange::AwaitRetry(uint64_t failures, const std::string& cause) {
  const std::optional<Clock::time_point> time = RetryTime(failures, cause);
  while (time && !HasTimedOut()) {
    if (Clock::now() >= *time) return true;
    std::this_thread::sleep_for(kPollInterval);
  }
  return false;
}

void Exchange::Fail(const std::string& cause) {
  if (failure_.empty()) failure_ = cause;
}

void Exchange::FailAsDenied(const std::string& cause) {
  denied_ = true;
  Fail(cause + ", check the credentials");
}

void Exchange::ForgetFailure() {
  denied_ = false;
  failure_.clear();
}

}  // namespace ingot::cache
