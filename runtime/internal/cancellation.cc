#include "runtime/internal/cancellation.h"

#include <algorithm>
#include <ctime>

namespace ingot::internal {
namespace {

using Clock = Cancellation::Clock;

constexpr std::chrono::milliseconds kCheckInterval{20};

// Lags Clock::now() by up to a timer tick, for a fraction of its cost.
Clock::time_point CoarseNow() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return Clock::time_point(std::chrono::seconds(time.tv_sec) +
                           std::chrono::nanoseconds(time.tv_nsec));
}

}  // namespace

Status Cancellation::Failure(Reason reason) {
  const char* message = "the call was cancelled";
  if (reason == Reason::kDeadline) message = "the call ran out of time";
  if (reason == Reason::kInterrupt) message = "the call was interrupted";
  return {StatusCode::kCancelled, message};
}

void Cancellation::SetDeadline(Clock::time_point deadline) {
  deadline_ = deadline;
  reads_clock_ = true;
}

void Cancellation::SetTimeout(Clock::duration timeout) {
  timeout_ = timeout;
  reads_clock_ = true;
}

void Cancellation::SetInterruptCheck(bool (*check)(void*), void* data) {
  const std::lock_guard<std::mutex> lock(check_mutex_);
  check_ = check;
  check_data_ = data;
  reads_clock_ = true;
}

Clock::time_point Cancellation::EndOfNewCall() const {
  constexpr Clock::time_point kNever = Clock::time_point::max();
  const Clock::duration timeout = timeout_;
  const Clock::time_point deadline = deadline_;
  if (timeout == Clock::duration::max() && deadline == kNever) return kNever;
  // The coarse clock would let a call start whose time has only just run out.
  const Clock::time_point now = Clock::now();
  if (deadline <= now || timeout.count() <= 0) return Clock::time_point::min();
  return timeout < kNever - now ? now + timeout : kNever;
}

Cancellation::Reason Cancellation::ExamineClock(Ticket& ticket) const {
  const Clock::time_point now = CoarseNow();
  if (now >= std::min(ticket.end, deadline_.load())) return Reason::kDeadline;
  if (ticket.next_check == Clock::time_point()) {
    ticket.next_check = now + kCheckInterval;
  }
  if (now < ticket.next_check) return Reason::kNone;
  std::unique_lock<std::mutex> lock(check_mutex_);
  const auto check = check_;
  void* const data = check_data_;
  lock.unlock();
  if (check != nullptr && check(data)) return Reason::kInterrupt;
  ticket.next_check = CoarseNow() + kCheckInterval;
  return Reason::kNone;
}

}  // namespace ingot::internal
