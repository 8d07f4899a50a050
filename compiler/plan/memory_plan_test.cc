#include "compiler/plan/memory_plan.h"

#include <gtest/gtest.h>

#include <random>

namespace ingot::plan {
namespace {

// Makes random copies and loops, in which each step reads a buffer in scope.
lower::Steps Draw(std::mt19937& random, lower::Procedure& procedure,
                  std::vector<int> visible, int depth) {
  lower::Steps steps;
  for (size_t count = 1 + random() % 8; count > 0; --count) {
    if (depth > 0 && random() % 4 == 0) {
      steps.push_back(
          {lower::Loop{0, 2, Draw(random, procedure, visible, depth - 1)}});
      continue;
    }
    const int target = static_cast<int>(procedure.buffers.size());
    procedure.buffers.push_back({.bytes = int64_t{64} << (random() % 4)});
    steps.push_back(
        {lower::Copy{target, visible[random() % visible.size()], 0}});
    visible.push_back(target);
  }
  return steps;
}

// Runs the steps, tracking which buffer each slot holds.
void Simulate(const lower::Steps& steps, const MemoryPlan& plan,
              std::vector<int>& holders) {
  for (const lower::Step& step : steps) {
    if (const auto* loop = std::get_if<lower::Loop>(&step.action)) {
      Simulate(loop->body, plan, holders);
      Simulate(loop->body, plan, holders);
      continue;
    }
    const auto& copy = std::get<lower::Copy>(step.action);
    holders[plan.slot_of_buffer.at(copy.target)] = copy.target;
    if (copy.source != 0)
      EXPECT_EQ(holders[plan.slot_of_buffer.at(copy.source)], copy.source);
  }
}

TEST(MemoryPlanTest, NoStepReadsWhatAnotherBufferOverwrote) {
  size_t buffers = 0;
  size_t slots = 0;
  for (int seed = 0; seed < 500; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    lower::Procedure procedure{
        .buffers = {{.kind = lower::BufferKind::kInput}}};
    procedure.steps = Draw(random, procedure, {0}, 3);
    const MemoryPlan plan = PlanMemory(procedure)[0];
    for (int i = 1; i < std::ssize(procedure.buffers); ++i) {
      EXPECT_TRUE(plan.slots[plan.slot_of_buffer.at(i)].contains(
          procedure.buffers[i].bytes));
    }
    std::vector<int> holders(plan.slots.size());
    Simulate(procedure.steps, plan, holders);
    buffers += procedure.buffers.size();
    slots += plan.slots.size();
  }
  EXPECT_LT(slots * 2, buffers);
}

TEST(MemoryPlanTest, AFixedSizeNeverEnlargesTheSlotOfAVaryingOne) {
  const ir::Size varying = ir::Size::Index(0, 1000) * 64;
  lower::Procedure procedure{.buffers = {{.kind = lower::BufferKind::kInput},
                                         {.bytes = varying},
                                         {.bytes = 4096},
                                         {.bytes = varying},
                                         {.bytes = 64}}};
  for (int target = 1; target <= 4; ++target) {
    procedure.steps.push_back({lower::Copy{target, 0, 0}});
  }
  EXPECT_EQ(PlanMemory(procedure)[0].slot_of_buffer,
            (std::map<int, int>{{1, 0}, {2, 1}, {3, 0}, {4, 1}}));
}

TEST(MemoryPlanTest, StagesShareAnArenaUnlessALoopComesBackToOne) {
  const auto share = [](bool loops) {
    lower::Procedure procedure{.buffers = {{.kind = lower::BufferKind::kInput},
                                           {.bytes = 64, .stage = 1},
                                           {.bytes = 64, .stage = 2}},
                               .stages = 3};
    lower::Steps rest = {
        {lower::Copy{1, 0, 0}}, {lower::StartStage{2}}, {lower::Copy{2, 0, 0}}};
    if (loops) rest = {{lower::Loop{0, 2, rest}}};
    procedure.steps = rest;
    procedure.steps.insert(procedure.steps.begin(), {lower::StartStage{1}});
    const std::vector<MemoryPlan> plans = PlanMemory(procedure);
    return plans[1].arena == plans[2].arena;
  };
  EXPECT_TRUE(share(false));
  EXPECT_FALSE(share(true));
}

}  // namespace
}  // namespace ingot::plan
