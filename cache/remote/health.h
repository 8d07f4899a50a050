// What a failing remote cache may cost: one wait and one warning for a build.
//
// A build is many clients, and the daemon cannot see where it ends. It takes a
// minute without requests as the start of a new one.
#ifndef INGOT_CACHE_REMOTE_HEALTH_H_
#define INGOT_CACHE_REMOTE_HEALTH_H_

#include <cstdint>

#include "cache/clock.h"

namespace ingot::cache {

enum class Direction : uint8_t { kRead, kWrite };

// Not safe for overlapping calls.
class Health {
 public:
  static constexpr std::chrono::minutes kPauseBetweenBuilds{1};

  // Notes a request, and returns whether its client should wait for the server:
  // not after a failure that was slow, until an attempt has succeeded again.
  bool ShouldWait(Direction direction, Clock::time_point now);

  void RecordSuccess(Direction direction) { Of(direction) = State::kWell; }
  void RecordFailure(Direction direction, bool slow) {
    Of(direction) = slow ? State::kStalled : State::kFailing;
  }

  // After a failure: whether the user has yet to hear of this outage.
  bool TakeWarning();

 private:
  enum class State : uint8_t { kWell, kFailing, kStalled };

  State& Of(Direction direction) {
    return direction == Direction::kRead ? reads_ : writes_;
  }

  State reads_ = State::kWell;
  State writes_ = State::kWell;
  bool warned_ = false;
  Clock::time_point last_request_;
};

}  // namespace ingot::cache

#endif  // INGOT_CACHE_REMOTE_HEALTH_H_
