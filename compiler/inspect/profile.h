// Times a program's calls, and their steps.

#ifndef COMPILER_INSPECT_PROFILE_H_
#define COMPILER_INSPECT_PROFILE_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "compiler/inspect/machine_limits.h"
#include "compiler/inspect/summary.h"
#include "runtime/program.h"

namespace ingot::inspect {

struct Time {
  double seconds = 0;
  int64_t runs = 0;
  // What the runs would take at the machine's limits. Both are 0 if unknown.
  double arithmetic_seconds = 0;
  double memory_seconds = 0;

  double LeastSeconds() const {
    return std::max(arithmetic_seconds, memory_seconds);
  }
};

// One run of a step, in seconds from the call's first.
struct Event {
  size_t step = 0;
  double start = 0;
  double end = 0;
};

// Times are for one call, and are medians over calls.
struct Profile {
  size_t entry = 0;
  size_t variant = 0;
  std::string device;
  const Call* call = nullptr;
  Time whole;  // With profiling off. `runs` counts the calls.
  std::vector<Time> steps;
  std::optional<MachineLimits> limits;  // Only of a CPU.
  std::vector<Event> events;            // Of the last call.

  double StepSeconds() const;
};

// Calls `instance` for about `seconds`, half of them with profiling on. Each
// call starts from the first state. Throws UserError.
Profile Measure(const Analysis& analysis, Instance& instance,
                const EntryChoice& entry, const std::vector<AnyView>& inputs,
                double seconds);

// Measures the CPU, and gives each step the time that its work needs at these
// sizes.
void AddLimits(const Options& options, const Dims& dims, Profile& profile);

// By the steps' names, the slowest first.
std::vector<std::pair<std::string, Time>> KernelTimes(const Profile& profile);
// By module, with those inside it.
std::vector<double> ModuleSeconds(const Model& model, const Profile& profile);

}  // namespace ingot::inspect

#endif  // COMPILER_INSPECT_PROFILE_H_
