#include "compiler/plan/memory_plan.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

namespace ingot::plan {
namespace {

class LifetimeFinder {
 public:
  explicit LifetimeFinder(size_t buffers) : lifetimes_(buffers) {}

  std::vector<Lifetime> Run(const lower::Steps& steps) {
    Walk(steps);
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
  }
  void operator()(const lower::SaveState& save) { Use(save.part); }
  void operator()(const lower::CommitState& /*commit*/) {}
  void operator()(const lower::Loop& loop) {
    const size_t first_use = used_.size();
    for (const int buffer : loop.carried) Use(buffer);
    Repeat(loop.body, now_, first_use);
  }
  void operator()(const lower::While& loop) {
    Use(loop.flag);
    Repeat(loop.body, now_, used_.size() - 1);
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
    Lifetime& lifetime = lifetimes_[buffer];
    if (lifetime.first < 0) lifetime.first = now_;
    lifetime.last = now_;
    used_.push_back(buffer);
  }

  void Repeat(const lower::Steps& body, int start, size_t first_use) {
    Walk(body);
    for (size_t i = first_use; i < used_.size(); ++i) {
      Lifetime& lifetime = lifetimes_[used_[i]];
      if (lifetime.first <= start) lifetime.last = now_;
    }
  }

  std::vector<Lifetime> lifetimes_;
  std::vector<int> used_;
  int now_ = 0;
};

double Magnitude(const ir::Size& bytes) {
  return std::log1p(static_cast<double>(ir::RangeOf(bytes).high));
}

}  // namespace

std::vector<Lifetime> FindLifetimes(const lower::Procedure& procedure) {
  return LifetimeFinder(procedure.buffers.size()).Run(procedure.steps);
}

MemoryPlan PlanMemory(const lower::Procedure& procedure, int stage) {
  const std::vector<Lifetime> lifetimes = FindLifetimes(procedure);
  std::multimap<int, int> by_birth;
  for (int i = 0; i < std::ssize(lifetimes); ++i) {
    if (procedure.buffers[i].kind == lower::BufferKind::kScratch &&
        lifetimes[i].first >= 0 &&
        procedure.StageOf({procedure.buffers[i].bytes}) == stage) {
      by_birth.emplace(lifetimes[i].first, i);
    }
  }
  MemoryPlan plan{.slot_of_buffer = std::vector(lifetimes.size(), -1)};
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

}  // namespace ingot::plan
