// An instance that Python's threads and signal handlers share.

#ifndef RUNTIME_PYTHON_SHARED_INSTANCE_H_
#define RUNTIME_PYTHON_SHARED_INSTANCE_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <optional>
#include <thread>

#include "runtime/program.h"
#include "runtime/python/objects.h"

namespace ingot::python {

using Deadline = std::optional<std::chrono::steady_clock::time_point>;

// From seconds left, or from None.
Deadline ToDeadline(PyObject* seconds);

// The instance's own lock would not do: a deadline belongs to one caller, who
// must also be able to stop waiting.
class SharedInstance {
 public:
  explicit SharedInstance(Instance instance);
  SharedInstance(const SharedInstance&) = delete;
  SharedInstance& operator=(const SharedInstance&) = delete;

  // Runs `work(instance)`, which gives a Status, in its turn and without the
  // GIL. Throws its error, or what a signal handler raised meanwhile.
  template <typename Work>
  void Use(Work work) {
    InTurn(work, nullptr);
  }

  // The same for a call, which Cancel and the deadline stop.
  template <typename Work>
  void Call(Work work, const Deadline& deadline) {
    const Limits limits{deadline, cancels_.load(std::memory_order_relaxed)};
    InTurn(work, &limits);
  }

  void Cancel();

 private:
  struct Limits {
    Deadline deadline;
    uint64_t earlier_cancels;
  };

  struct Turn {
    ~Turn() { shared.Leave(limits); }

    SharedInstance& shared;
    const Limits* limits;
  };

  template <typename Work>
  void InTurn(Work work, const Limits* limits) {
    const Status status = WithoutGil([&]() -> Status {
      INGOT_RETURN_IF_ERROR(Enter(limits));
      const Turn turn{*this, limits};
      return work(instance_);
    });
    if (PyErr_Occurred() != nullptr) throw PythonError();
    Check(status);
  }

  Status Enter(const Limits* limits);
  Status Wait(const Limits* limits);
  void Leave(const Limits* limits);

  Instance instance_;
  std::timed_mutex turn_;
  std::atomic<uint64_t> cancels_{0};
  std::atomic<std::thread::id> user_{};
};

}  // namespace ingot::python

#endif  // RUNTIME_PYTHON_SHARED_INSTANCE_H_
