#include "runtime/internal/affinity.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

namespace ingot::internal {
namespace {

bool MayOpenMpBind() {
  constexpr std::array kVariables = {"OMP_PROC_BIND", "OMP_PLACES",
                                     "GOMP_CPU_AFFINITY", "KMP_AFFINITY"};
  return std::any_of(kVariables.begin(), kVariables.end(),
                     [](auto* name) { return std::getenv(name) != nullptr; });
}

template <typename Function>
Function* Find(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

// OpenMP made its places from the affinity that it found, so they keep to a
// `taskset` that started the process.
CpuSet WithoutOpenMpBinding(const CpuSet& own) {
  if (!MayOpenMpBind()) return own;
  const auto count_places = Find<int()>("omp_get_num_places");
  const auto count_cpus = Find<int(int)>("omp_get_place_num_procs");
  const auto list_cpus = Find<void(int, int*)>("omp_get_place_proc_ids");
  if (count_places == nullptr || count_cpus == nullptr ||
      list_cpus == nullptr) {
    return own;
  }
  CpuSet all;
  bool is_bound = false;
  for (int place = 0, places = count_places(); place < places; ++place) {
    std::vector<int> cpus(static_cast<size_t>(count_cpus(place)));
    list_cpus(place, cpus.data());
    for (const int cpu : cpus) all.Add(cpu);
    if (place == 0) is_bound = all == own;
  }
  // The system leaves out what the cgroup has since forbidden.
  const CpuSet allowed =
      is_bound && all.ApplyTo(pthread_self()) ? CpuSet::OfThisThread() : own;
  // Merely being asked may also make OpenMP bind this thread.
  own.ApplyTo(pthread_self());
  return allowed;
}

}  // namespace

CpuSet CpuSet::OfThisThread() {
  CpuSet set;
  sched_getaffinity(0, sizeof(set.sets_), set.sets_.data());
  return set;
}

bool CpuSet::ApplyTo(pthread_t thread) const {
  return pthread_setaffinity_np(thread, sizeof(sets_), sets_.data()) == 0;
}

void CpuSet::Add(int cpu) { CPU_SET_S(cpu, sizeof(sets_), sets_.data()); }

void CpuSet::Remove(int cpu) { CPU_CLR_S(cpu, sizeof(sets_), sets_.data()); }

int CpuSet::count() const { return CPU_COUNT_S(sizeof(sets_), sets_.data()); }

bool CpuSet::operator==(const CpuSet& other) const {
  return CPU_EQUAL_S(sizeof(sets_), sets_.data(), other.sets_.data());
}

CpuSet AllowedCpus() {
  thread_local CpuSet seen;
  thread_local CpuSet allowed;
  const CpuSet own = CpuSet::OfThisThread();
  if (!(own == seen)) {
    allowed = WithoutOpenMpBinding(own);
    seen = own;
  }
  return allowed;
}

}  // namespace ingot::internal
