// Decides when an instance's calls must stop.

#ifndef INGOT_RUNTIME_INTERNAL_CANCELLATION_H_
#define INGOT_RUNTIME_INTERNAL_CANCELLATION_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>

#include "runtime/status.h"

namespace ingot::internal {

class Cancellation {
 public:
  using Clock = std::chrono::steady_clock;

  enum class Reason : uint8_t { kNone, kCancel, kDeadline, kInterrupt };

  // What one call has to be measured against, from before it has its turn.
  struct Ticket {
    uint64_t cancels = 0;
    Clock::time_point end = Clock::time_point::max();
    Clock::time_point next_check;  // Unset until the clock is first read.
  };

  static Status Failure(Reason reason);

  // Any thread may use these.
  void Cancel() { cancels_.fetch_add(1); }
  void SetDeadline(Clock::time_point deadline);
  void SetTimeout(Clock::duration timeout);
  void SetInterruptCheck(bool (*check)(void*), void* data);

  Ticket Enter() const {
    Ticket ticket;
    ticket.cancels = cancels_.load();
    if (reads_clock_.load()) ticket.end = EndOfNewCall();
    return ticket;
  }

  // On the ticket's own thread, since it may run the interrupt check.
  Reason Examine(Ticket& ticket) const {
    if (cancels_.load() != ticket.cancels) return Reason::kCancel;
    return reads_clock_.load() ? ExamineClock(ticket) : Reason::kNone;
  }

  // The rest is for the call that has the turn.
  void Begin(const Ticket& ticket) {
    ticket_ = ticket;
    committed_ = false;
    reason_.store(Reason::kNone, std::memory_order_relaxed);
  }

  // Whether to stop. Once it is true, it stays so for the rest of the call.
  bool Poll() {
    if (stopped()) return true;
    if (committed_) return false;
    const Reason reason = Examine(ticket_);
    if (reason == Reason::kNone) return false;
    reason_.store(reason, std::memory_order_relaxed);
    return true;
  }

  // What Poll last gave. Workers may ask.
  bool stopped() const {
    return reason_.load(std::memory_order_relaxed) != Reason::kNone;
  }
  Status Failure() const { return Failure(reason_.load()); }

  // The call is about to do what cannot be undone, so it must finish.
  void Commit() { committed_ = true; }

 private:
  Clock::time_point EndOfNewCall() const;
  Reason ExamineClock(Ticket& ticket) const;

  // A signal handler may add to it.
  static_assert(std::atomic<uint64_t>::is_always_lock_free);
  std::atomic<uint64_t> cancels_{0};
  std::atomic<bool> reads_clock_{false};
  std::atomic<Clock::time_point> deadline_{Clock::time_point::max()};
  std::atomic<Clock::duration> timeout_{Clock::duration::max()};

  mutable std::mutex check_mutex_;
  bool (*check_)(void*) = nullptr;
  void* check_data_ = nullptr;

  Ticket ticket_;
  bool committed_ = false;
  // Workers read it for each task, so it keeps away from what Poll writes.
  alignas(64) std::atomic<Reason> reason_{Reason::kNone};
};

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_INTERNAL_CANCELLATION_H_
