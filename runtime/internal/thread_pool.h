// Worker threads, for kernels that call KernelContext::parallel.

#ifndef RUNTIME_INTERNAL_THREAD_POOL_H_
#define RUNTIME_INTERNAL_THREAD_POOL_H_

#include <cstdint>

#include "runtime/format/kernel_abi.h"
#include "runtime/internal/wake_policy.h"

namespace ingot::internal {

class ThreadPool;

// One caller's use of the process's pools. It borrows a pool at the first Run
// that finds one free, and keeps it until Release.
class Workers {
 public:
  // Pools are added only while their threads together fit on `cpus`.
  Workers(int threads, int cpus) : threads_(threads), cpus_(cpus) {}
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers() { Release(); }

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
  ThreadPool* pool_ = nullptr;
  bool running_ = false;
  uint64_t bytes_ = 0;
  WakePolicy policy_;
};

}  // namespace ingot::internal

#endif  // RUNTIME_INTERNAL_THREAD_POOL_H_
