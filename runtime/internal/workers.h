// The process's worker threads, for kernels that call KernelContext::parallel.

#ifndef INGOT_RUNTIME_INTERNAL_WORKERS_H_
#define INGOT_RUNTIME_INTERNAL_WORKERS_H_

#include <cstdint>

#include "runtime/format/kernel_abi.h"
#include "runtime/internal/cancellation.h"
#include "runtime/internal/wake_policy.h"

namespace ingot::internal {

class ThreadPool;

// The workers end with the last lease, so that none outlives the code that it
// runs when a library is unloaded. No Workers may be running then.
class WorkerLease {
 public:
  WorkerLease();
  WorkerLease(const WorkerLease&) = delete;
  WorkerLease& operator=(const WorkerLease&) = delete;
  ~WorkerLease();
};

// One caller's use of the process's pools. It borrows a pool at the first Run
// that finds one free, and keeps it until Release.
class Workers {
 public:
  // Pools are added only while their threads together fit on `cpus`.
  Workers(int threads, int cpus) : threads_(threads), cpus_(cpus) {}
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers() { Release(); }

  // Tasks are skipped from the time when `cancellation` says to stop.
  void Obey(Cancellation* cancellation) { cancellation_ = cancellation; }

  // Runs tasks 0..count-1, on the calling thread too. A Run from inside a task
  // stays on that task's thread.
  void Run(format::KernelTask task, const void* closure, int64_t count);

  // Tells of memory that the present call uses, as a hint to its length.
  void NoteBytes(int64_t bytes) { bytes_ += static_cast<uint64_t>(bytes); }

  // Ends the call.
  void Release();

 private:
  void RunHere(format::KernelTask task, const void* closure,
               int64_t count) const;

  const int threads_;
  const int cpus_;
  Cancellation* cancellation_ = nullptr;
  ThreadPool* pool_ = nullptr;
  bool running_ = false;
  uint64_t bytes_ = 0;
  WakePolicy policy_;
};

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_INTERNAL_WORKERS_H_
