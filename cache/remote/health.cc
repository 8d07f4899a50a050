#include "cache/remote/health.h"

#include <utility>

namespace ingot::cache {

bool Health::ShouldWait(Direction direction, Clock::time_point now) {
  if (now - std::exchange(last_request_, now) > kPauseBetweenBuilds) {
    reads_ = writes_ = State::kWell;
  }
  if (reads_ == State::kWell && writes_ == State::kWell) warned_ = false;
  // A server that only stalls on writes is still worth reading from.
  return reads_ != State::kStalled && Of(direction) != State::kStalled;
}

bool Health::TakeWarning() { return !std::exchange(warned_, true); }

}  // namespace ingot::cache
