// Which CPUs a thread's calls may use.

#ifndef INGOT_RUNTIME_INTERNAL_AFFINITY_H_
#define INGOT_RUNTIME_INTERNAL_AFFINITY_H_

#include <pthread.h>
#include <sched.h>

#include <array>

namespace ingot::internal {

class CpuSet {
 public:
  // The calling thread's affinity. Empty if the system does not say.
  static CpuSet OfThisThread();

  // Whether the system took it as the thread's affinity.
  bool ApplyTo(pthread_t thread) const;

  void Add(int cpu);
  void Remove(int cpu);
  int count() const;
  bool operator==(const CpuSet& other) const;

 private:
  std::array<cpu_set_t, 8> sets_{};  // Room for 8192 CPUs.
};

// The calling thread's affinity, unless OpenMP has bound it: OMP_PROC_BIND pins
// the main thread to the first place, which threads that it starts inherit, and
// means the other places for workers. Then it gives all the places.
CpuSet AllowedCpus();

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_INTERNAL_AFFINITY_H_
