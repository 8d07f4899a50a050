// The bounds of one conversation with a remote cache, and what went wrong in
// it.
#ifndef INGOT_CACHE_REMOTE_EXCHANGE_H_
#define INGOT_CACHE_REMOTE_EXCHANGE_H_

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>

#include "cache/clock.h"

namespace ingot::cache {

// For one thread.
class Exchange {
 public:
  enum class Limit : uint8_t {
    kTotal,    // On the whole exchange, since a build waits for it.
    kSilence,  // On the time without progress.
  };

  Exchange(Limit limit, Clock::duration patience, uint64_t retries,
           std::stop_token stop);

  // Whether to give up the requests under way. Notes that as a failure.
  bool HasTimedOut();
  void NoteProgress();

  // Ends a total limit early, until the next call, to keep time for a later
  // step. `share` is of the time that is left.
  void Reserve(double share);

  // When to repeat a request that has failed `failures` times for a passing
  // `cause`. Nothing if it is too late for that; the failure is then noted.
  std::optional<Clock::time_point> RetryTime(uint64_t failures,
                                             const std::string& cause);
  // Sleeps until then. Returns whether to repeat the request.
  bool AwaitRetry(uint64_t failures, const std::string& cause);

  void Fail(const std::string& cause);
  // The server has refused the credentials.
  void FailAsDenied(const std::string& cause);
  void ForgetFailure();

  // The first cause, which does not name the server. Empty if all went well.
  const std::string& failure() const { return failure_; }
  bool denied() const { return denied_; }
  Clock::time_point deadline() const { return deadline_; }

 private:
  const Limit limit_;
  const Clock::duration patience_;
  const uint64_t retries_;
  const std::stop_token stop_;
  Clock::time_point deadline_;
  Clock::duration reserved_{};
  std::string failure_;
  bool denied_ = false;
};

// How often a wait for the server looks at the clock.
inline constexpr std::chrono::milliseconds kPollInterval(10);

}  // namespace ingot::cache

#endif  // INGOT_CACHE_REMOTE_EXCHANGE_H_
