#include "compiler/inspect/profile.h"

#include <algorithm>
#include <chrono>
#include <functional>
#include <map>
#include <set>

#include "compiler/ir/substitution.h"
#include "compiler/pack/or_throw.h"
#include "runtime/format/cpu_levels.h"

namespace ingot::inspect {
namespace {

using Clock = std::chrono::steady_clock;
using pack::OrThrow;

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

double Median(std::vector<double> samples) {
  const auto middle = samples.begin() + std::ssize(samples) / 2;
  std::ranges::nth_element(samples, middle);
  return *middle;
}

void Repeat(double seconds, const std::function<void()>& sample) {
  constexpr int kFewest = 3;
  constexpr int kMost = 10'000;
  const Clock::time_point start = Clock::now();
  for (int i = 0; i < kFewest || (i < kMost && SecondsSince(start) < seconds);
       ++i) {
    sample();
  }
}

std::vector<Event> EventsOf(const std::vector<TimedInstruction>& timed,
                            const Call& call) {
  std::vector<Event> events;
  for (const TimedInstruction& each : timed) {
    const auto found = std::ranges::lower_bound(call.instructions, each.index);
    if (found == call.instructions.end() || *found != each.index) continue;
    const auto seconds = [&](int64_t nanoseconds) {
      return static_cast<double>(nanoseconds - timed.front().start) * 1e-9;
    };
    events.push_back({static_cast<size_t>(found - call.instructions.begin()),
                      seconds(each.start), seconds(each.end)});
  }
  return events;
}

// Nothing if a factor depends on values or on a loop's index.
std::optional<double> Total(const Terms& terms, ir::Substitution& bind) {
  double total = 0;
  for (const std::vector<ir::Size>& factors : terms) {
    double product = 1;
    for (const ir::Size& factor : factors) {
      const ir::Size size = bind(factor);
      if (!size.is_constant()) return std::nullopt;
      product *= static_cast<double>(size.constant());
    }
    total += product;
  }
  return total;
}

}  // namespace

double Profile::StepSeconds() const {
  double total = 0;
  for (const Time& step : steps) total += step.seconds;
  return total;
}

Profile Measure(const Analysis& analysis, Instance& instance,
                const EntryChoice& entry, const std::vector<AnyView>& inputs,
                double seconds) {
  const bool on_cpu = instance.program().options().device == Device::kCpu;
  Profile profile{.entry = entry.index, .device = on_cpu ? "cpu" : "cuda"};
  std::vector<AnyTensor> outputs;
  const auto time_call = [&] {
    OrThrow(instance.Reset());
    instance.PageInState();
    const Clock::time_point start = Clock::now();
    OrThrow(instance.Call(entry, inputs.data(), inputs.size(), &outputs,
                          &profile.variant));
    return SecondsSince(start);
  };
  time_call();  // It prepares the weights and grows the arena.
  const Call& call = (on_cpu ? analysis.cpu : analysis.cuda)
                         .calls[entry.index][profile.variant];
  profile.call = &call;

  std::vector<double> wholes;
  Repeat(seconds / 2, [&] { wholes.push_back(time_call()); });
  profile.whole = {Median(wholes), std::ssize(wholes)};

  std::vector<std::vector<double>> samples(call.steps.size());
  std::vector<TimedInstruction> timed;
  instance.SetProfile(&timed);
  Repeat(seconds / 2, [&] {
    timed.clear();
    time_call();
    profile.events = EventsOf(timed, call);
    for (std::vector<double>& of_step : samples) of_step.push_back(0);
    for (const Event& event : profile.events) {
      samples[event.step].back() += event.end - event.start;
    }
  });
  instance.SetProfile(nullptr);
  for (std::vector<double>& of_step : samples) {
    profile.steps.push_back({Median(std::move(of_step))});
  }
  for (const Event& event : profile.events) ++profile.steps[event.step].runs;
  return profile;
}

void AddLimits(const Options& options, const Dims& dims, Profile& profile) {
  if (options.device != Device::kCpu) return;
  const auto levels = format::LevelsOf(format::kX86);
  const auto level = std::ranges::find(levels, options.max_cpu_level,
                                       &format::LevelInfo::level);
  const MachineLimits limits =
      MeasureMachine(options.threads, level->vector_bytes);
  profile.limits = limits;
  const Call& call = *profile.call;
  ir::Substitution bind;
  for (size_t i = 0; i < call.dims.size(); ++i) {
    if (!call.symbols[i].is_constant() && dims.contains(call.dims[i]))
      bind.Bind(call.symbols[i], dims.at(call.dims[i]));
  }
  for (size_t i = 0; i < call.steps.size(); ++i) {
    const std::optional<double> operations =
        Total(call.steps[i].work.operations, bind);
    const std::optional<double> bytes = Total(call.steps[i].work.bytes, bind);
    if (!operations || !bytes) continue;
    Time& time = profile.steps[i];
    const auto runs = static_cast<double>(time.runs);
    time.arithmetic_seconds = runs * *operations / limits.operations_per_second;
    time.memory_seconds = runs * *bytes / limits.bytes_per_second;
  }
}

std::vector<std::pair<std::string, Time>> KernelTimes(const Profile& profile) {
  std::map<std::string, Time> totals;
  std::set<std::string> unknown;
  for (size_t i = 0; i < profile.steps.size(); ++i) {
    if (profile.steps[i].runs == 0) continue;
    Time& total = totals[profile.call->steps[i].name];
    total.seconds += profile.steps[i].seconds;
    total.runs += profile.steps[i].runs;
    total.arithmetic_seconds += profile.steps[i].arithmetic_seconds;
    total.memory_seconds += profile.steps[i].memory_seconds;
    if (profile.steps[i].LeastSeconds() == 0)
      unknown.insert(profile.call->steps[i].name);
  }
  for (const std::string& name : unknown)
    totals[name].arithmetic_seconds = totals[name].memory_seconds = 0;
  std::vector<std::pair<std::string, Time>> rows(totals.begin(), totals.end());
  std::ranges::sort(rows, {},
                    [](const auto& row) { return -row.second.seconds; });
  return rows;
}

std::vector<double> ModuleSeconds(const Model& model, const Profile& profile) {
  std::vector<double> seconds(model.modules.size());
  for (size_t i = 0; i < profile.steps.size(); ++i) {
    seconds[profile.call->steps[i].module] += profile.steps[i].seconds;
  }
  for (size_t module = seconds.size() - 1; module > 0; --module) {
    seconds[model.modules[module].parent] += seconds[module];
  }
  return seconds;
}

}  // namespace ingot::inspect
