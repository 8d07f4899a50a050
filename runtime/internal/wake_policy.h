// Decides whether a call should wake sleeping workers.
//
// Waking costs the caller about ten microseconds, and the workers arrive later
// still, so a brief call is quicker alone. A call is taken to be brief if the
// last one like it was. In a run of calls they are woken anyway, to stay awake.

#ifndef INGOT_RUNTIME_INTERNAL_WAKE_POLICY_H_
#define INGOT_RUNTIME_INTERNAL_WAKE_POLICY_H_

#include <chrono>
#include <cstdint>

#include "runtime/format/kernel_abi.h"

namespace ingot::internal {

// How long an idle worker stays awake: enough to span the gap between two
// kernels or two calls.
inline constexpr std::chrono::microseconds kSpinTime{250};

class WakePolicy {
 public:
  using Clock = std::chrono::steady_clock;

  static constexpr std::chrono::microseconds kBrief{100};

  // What is known of a call when it first has tasks to share.
  struct Outlook {
    format::KernelTask first_task = nullptr;
    uint64_t bytes = 0;
  };

  // Only for calls that find the workers asleep: others read no clock.
  void Begin(const Outlook& outlook, Clock::time_point now) {
    alone_ = outlook.first_task == last_.first_task &&
             outlook.bytes <= last_.bytes && work_ < kBrief &&
             now - ended_ > kSpinTime;
    measuring_ = true;
    last_ = outlook;
    work_ = {};
  }

  // The time that some tasks took, or would have taken, on one thread.
  void AddWork(Clock::duration work) {
    work_ += work;
    if (work_ >= kBrief) alone_ = false;
  }

  void End(Clock::time_point now) {
    measuring_ = alone_ = false;
    ended_ = now;
  }

  bool measuring() const { return measuring_; }
  bool alone() const { return alone_; }

 private:
  bool measuring_ = false;
  bool alone_ = false;
  Outlook last_;
  Clock::duration work_{};
  Clock::time_point ended_;
};

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_INTERNAL_WAKE_POLICY_H_
