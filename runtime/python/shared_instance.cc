#include "runtime/python/shared_instance.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

namespace ingot::python {
namespace {

using Clock = std::chrono::steady_clock;

// Runs Python's signal handlers, and says whether one has raised.
bool HandlerRaises(void* /*context*/) {
  // Only the main thread runs them, so no other need wait for the GIL.
  if (syscall(SYS_gettid) != getpid()) return false;
  const PyGILState_STATE before = PyGILState_Ensure();
  const bool raised = PyErr_Occurred() != nullptr || PyErr_CheckSignals() != 0;
  PyGILState_Release(before);
  return raised;
}

}  // namespace

Deadline ToDeadline(PyObject* seconds) {
  if (!PyFloat_Check(seconds)) return {};
  constexpr double kLongest = 1e9;  // More would overflow the clock.
  const std::chrono::duration<double> left(
      std::clamp(PyFloat_AsDouble(seconds), 0.0, kLongest));
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(left);
}

SharedInstance::SharedInstance(Instance instance)
    : instance_(std::move(instance)) {
  instance_.SetInterruptCheck(&HandlerRaises, nullptr);
}

void SharedInstance::Cancel() {
  ++cancels_;
  instance_.Cancel();
}

Status SharedInstance::Enter(const Limits* limits) {
  const std::thread::id self = std::this_thread::get_id();
  if (user_.load(std::memory_order_relaxed) == self) {
    return {StatusCode::kInvalidArgument,
            "a signal handler or an operator cannot use the instance whose "
            "call it interrupts; set a flag, and act on it after the call"};
  }
  if (!turn_.try_lock()) INGOT_RETURN_IF_ERROR(Wait(limits));
  user_.store(self, std::memory_order_relaxed);
  if (limits != nullptr && limits->deadline) {
    instance_.SetDeadline(*limits->deadline);
  }
  return {};
}

Status SharedInstance::Wait(const Limits* limits) {
  constexpr std::chrono::milliseconds kBetweenChecks(20);
  for (;;) {
    const bool has_turn = turn_.try_lock_for(kBetweenChecks);
    const bool is_stopped =
        limits != nullptr &&
        (cancels_ != limits->earlier_cancels ||
         (limits->deadline && Clock::now() >= *limits->deadline));
    if (has_turn && !is_stopped) return {};
    if (has_turn) turn_.unlock();
    if (is_stopped || HandlerRaises(nullptr)) {
      return {StatusCode::kCancelled,
              "the call was stopped while another thread used the instance"};
    }
  }
}

void SharedInstance::Leave(const Limits* limits) {
  if (limits != nullptr && limits->deadline) {
    instance_.SetDeadline(Clock::time_point::max());
  }
  user_.store({}, std::memory_order_relaxed);
  turn_.unlock();
}

}  // namespace ingot::python
