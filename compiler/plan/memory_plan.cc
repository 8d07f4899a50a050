#include "compiler/plan/memory_plan.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <span>

namespace ingot::plan {
namespace {

// Positions in a walk of the steps, inclusive.
struct Lifetime {
  int first = -1;  // Negative if no step uses it.
  int last = -1;
};

// Those of the buffers, and then those of the stages.
class LifetimeFinder {
 public:
  explicit LifetimeFinder(const lower::Procedure& procedure)
      : procedure_(procedure),
        lifetimes_(procedure.buffers.size() + procedure.stages) {}

  std::vector<Lifetime> Run() {
    Walk(procedure_.steps);
    return std::move(lifetimes_);
  }

  void operator()(const lower::Launch& launch) { Use(launch.arguments); }
  void operator()(const lower::BlasProduct& call) { Use(call.arguments); }
  void operator()(const lower::Copy& copy) {
    Use(copy.target);
    Use(copy.source);
  }
  void operator()(const lower::Check& check) { Use(check.flags); }
  void operator()(const lower::External& call) {
    for (const auto& operand : call.operands) Use(operand.buffer);
    for (const auto& result : call.results) Use(result.buffer);
    for (const auto& [symbol, stage] : call.binds) UseStage(stage);
  }
  void operator()(const lower::SetSizes& /*set*/) {}
  void operator()(const lower::LoadSize& load) { Use(load.buffer); }
  void operator()(const lower::StartStage& start) { UseStage(start.stage); }
  void operator()(const lower::Grow& grow) { Use(grow.buffer); }
  void operator()(const lower::SaveState& save) { Use(save.part); }
  void operator()(const lower::CommitState& /*commit*/) {}
  void operator()(const lower::Loop& loop) {
    const size_t first_use = used_.size();
    for (const int buffer : loop.carried) Use(buffer);
    Repeat(loop.body, now_, first_use);
  }
  void operator()(const lower::While& loop) {
    const size_t first_use = used_.size();
    if (loop.flag != codegen::kNoBuffer) Use(loop.flag);
    Repeat(loop.body, now_, first_use);
  }
  void operator()(const lower::Branch& branch) {
    if (branch.flag != codegen::kNoBuffer) Use(branch.flag);
    Walk(branch.taken);
    Walk(branch.otherwise);
  }

 private:
  void Walk(const lower::Steps& steps) {
    for (const lower::Step& step : steps) {
      ++now_;
      std::visit(*this, step.action);
    }
  }

  void Use(const std::vector<codegen::Argument>& arguments) {
    for (const codegen::Argument& argument : arguments) {
      if (const auto* address = std::get_if<codegen::Address>(&argument)) {
        Use(address->buffer);
      }
    }
  }

  void Use(int buffer) {
    Extend(buffer);
    if (const int stage = procedure_.buffers[buffer].stage) UseStage(stage);
  }

  void UseStage(int stage) {
    Extend(static_cast<int>(procedure_.buffers.size()) + stage);
  }

  void Extend(int number) {
    Lifetime& lifetime = lifetimes_[number];
    if (lifetime.first < 0) lifetime.first = now_;
    lifetime.last = now_;
    used_.push_back(number);
  }

  void Repeat(const lower::Steps& body, int start, size_t first_use) {
    Walk(body);
    for (size_t i = first_use; i < used_.size(); ++i) {
      Lifetime& lifetime = lifetimes_[used_[i]];
      if (lifetime.first <= start) lifetime.last = now_;
    }
  }

  const lower::Procedure& procedure_;
  std::vector<Lifetime> lifetimes_;
  std::vector<int> used_;
  int now_ = 0;
};

double Magnitude(const ir::Size& bytes) {
  return std::log1p(static_cast<double>(ir::RangeOf(bytes).high));
}

// `by_birth` has the stage's buffers.
MemoryPlan AssignSlots(const lower::Procedure& procedure,
                       const std::vector<Lifetime>& lifetimes,
                       const std::multimap<int, int>& by_birth) {
  MemoryPlan plan;
  std::vector<double> magnitudes;
  std::multimap<int, int> busy_until;
  // Which of a fixed size and a varying one is larger depends on the call, so
  // they keep apart. Else every slot could grow to the size of a large weight.
  std::array<std::multimap<double, int>, 2> free_by_kind;
  const auto free_like = [&](const ir::Size& bytes) -> auto& {
    return free_by_kind[bytes.is_constant() ? 0 : 1];
  };
  for (const auto& [birth, buffer] : by_birth) {
    while (!busy_until.empty() && busy_until.begin()->first < birth) {
      const int freed = busy_until.extract(busy_until.begin()).mapped();
      auto& free_slots = free_like(*plan.slots[freed].begin());
      // Among equals the newest comes first: it is still in the cache.
      free_slots.emplace_hint(free_slots.lower_bound(magnitudes[freed]),
                              magnitudes[freed], freed);
    }
    const ir::Size& bytes = procedure.buffers[buffer].bytes;
    const double magnitude = Magnitude(bytes);
    auto& free_slots = free_like(bytes);
    auto fitting = free_slots.lower_bound(magnitude);
    if (fitting == free_slots.end() && !free_slots.empty()) --fitting;
    int slot = static_cast<int>(plan.slots.size());
    if (fitting == free_slots.end()) {
      plan.slots.emplace_back();
      magnitudes.push_back(0);
    } else {
      slot = free_slots.extract(fitting).mapped();
    }
    plan.slots[slot].insert(bytes);
    magnitudes[slot] = std::max(magnitudes[slot], magnitude);
    plan.slot_of_buffer[buffer] = slot;
    busy_until.emplace(lifetimes[buffer].last, slot);
  }
  return plan;
}

void AssignArenas(std::span<const Lifetime> stages,
                  std::vector<MemoryPlan>& plans) {
  std::multimap<int, int> by_birth;
  for (int stage = 1; stage < std::ssize(stages); ++stage)
    by_birth.emplace(stages[stage].first, stage);
  std::multimap<int, int> busy_until;
  std::set<int> free;
  int count = 0;
  for (const auto& [birth, stage] : by_birth) {
    while (!busy_until.empty() && busy_until.begin()->first < birth)
      free.insert(busy_until.extract(busy_until.begin()).mapped());
    plans[stage].arena =
        free.empty() ? ++count : free.extract(free.begin()).value();
    busy_until.emplace(stages[stage].last, plans[stage].arena);
  }
}

}  // namespace

std::vector<MemoryPlan> PlanMemory(const lower::Procedure& procedure) {
  const std::vector<Lifetime> lifetimes = LifetimeFinder(procedure).Run();
  std::vector<std::multimap<int, int>> stages(procedure.stages);
  for (int i = 0; i < std::ssize(procedure.buffers); ++i) {
    const lower::Buffer& buffer = procedure.buffers[i];
    if (buffer.kind == lower::BufferKind::kScratch && lifetimes[i].first >= 0)
      stages[buffer.stage].emplace(lifetimes[i].first, i);
  }
  std::vector<MemoryPlan> plans;
  plans.reserve(stages.size());
  for (const std::multimap<int, int>& by_birth : stages)
    plans.push_back(AssignSlots(procedure, lifetimes, by_birth));
  AssignArenas(std::span(lifetimes).last(stages.size()), plans);
  return plans;
}

}  // namespace ingot::plan
