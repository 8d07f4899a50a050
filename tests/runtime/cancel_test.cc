// Calls that end early. An interrupt check tells a test that one is under way.

#include <gtest/gtest.h>
#include <malloc.h>

#include <atomic>
#include <chrono>
#include <cmath>
#include <csignal>
#include <cstdint>
#include <map>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "runtime/c/ingot.h"
#include "runtime/format/description.h"
#include "tests/runtime/handmade.h"
#include "tests/runtime/served.h"

namespace ingot {
namespace {

using format::Opcode;
using models::Served;
using Clock = std::chrono::steady_clock;
using States = std::map<std::string, std::vector<float>>;

constexpr int64_t kForEver = int64_t{1} << 40;

template <typename Check>
void SetCheck(Instance& instance, Check& check) {
  instance.SetInterruptCheck(
      [](void* data) -> bool { return (*static_cast<Check*>(data))(); },
      &check);
}

// Only a call that looks more than once is interrupted.
void InterruptEachCall(Instance& instance) {
  instance.SetInterruptCheck(
      [](void*) {
        static int checks = 0;
        return ++checks % 2 == 0;
      },
      nullptr);
}

States StatesOf(Instance& instance) {
  States states;
  for (const format::Weight& state : instance.program().description().states) {
    const AnyView view = instance.State(state.names[0]).value();
    int64_t count = 1;
    for (const int64_t size : state.shape) count *= size;
    const auto* data = static_cast<const float*>(view.data);
    states[state.names[0]].assign(data, data + count);
  }
  return states;
}

Served WithRandomState(int threads = 1) {
  Served model = Served::Load({.threads = threads}).value();
  Instance& instance = model.instance();
  std::mt19937 random(1);
  for (auto& [name, values] : StatesOf(instance)) {
    for (float& value : values) value = static_cast<float>(random() % 1000);
    const AnyView view(DType::kF32, values.data(), instance.State(name)->shape);
    EXPECT_TRUE(instance.SetState(name, view).ok());
  }
  return model;
}

Status Remember(Served& model, float left,
                const std::vector<int64_t>& places = {7, 511, 7, 0}) {
  return model.remember({places, {places.size()}}, {&left, {}}).status();
}

TEST(Cancel, UndoesAnEndlessLoopAndTheWritesBeforeIt) {
  Served model = WithRandomState();
  const States before = StatesOf(model.instance());
  InterruptEachCall(model.instance());
  const Status status = Remember(model, NAN);
  EXPECT_EQ(status.code(), StatusCode::kCancelled);
  EXPECT_EQ(status.message(), "remember: the call was interrupted");
  EXPECT_TRUE(StatesOf(model.instance()) == before);

  model.instance().SetInterruptCheck(nullptr, nullptr);
  ASSERT_TRUE(Remember(model, 2).ok());
  const States after = StatesOf(model.instance());
  EXPECT_EQ(after.at("cache")[7 * 16], before.at("cache")[7 * 16] + 6);
  EXPECT_EQ(Remember(model, 2, {1, 512}).code(), StatusCode::kCheck);
  EXPECT_TRUE(StatesOf(model.instance()) == after);
}

TEST(Cancel, UndoesEachKindOfWriteInPlace) {
  const std::vector<float> x(64, 0.25F);
  const std::vector<int64_t> index = {0, 9, 255, 1, 1, 2, 70, 3, 4, 8, 200, 5};
  for (const int64_t turns : {1, 5, 63}) {
    Served model = WithRandomState(2);
    const auto overwrite = [&](float left) {
      return model.overwrite({x, {4, 16}}, {index, {4, 3}}, turns, {&left, {}})
          .status();
    };
    const States before = StatesOf(model.instance());
    InterruptEachCall(model.instance());
    EXPECT_EQ(overwrite(NAN).code(), StatusCode::kCancelled);
    EXPECT_TRUE(StatesOf(model.instance()) == before) << turns;
    model.instance().SetInterruptCheck(nullptr, nullptr);
    ASSERT_TRUE(overwrite(1).ok());
    for (const char* name : {"sliced", "scattered", "history", "hidden"}) {
      EXPECT_TRUE(StatesOf(model.instance()).at(name) != before.at(name));
    }
  }
}

TEST(Cancel, CostsNoCopyOfTheCache) {
  Served model = Served::Load({.threads = 1}).value();
  const auto allocated = [] {
    const struct mallinfo heap = mallinfo();
    return heap.uordblks + heap.hblkhd;
  };
  const int before = allocated();
  ASSERT_TRUE(Remember(model, 3).ok());
  constexpr int kCacheBytes = 2 * 512 * 16 * 4;
  EXPECT_LT(allocated() - before, kCacheBytes / 2);
}

TEST(Cancel, StopsInsideAKernel) {
  const std::vector<float> x(32, 0.5F);
  for (const int threads : {1, 2}) {
    Served model = Served::Load({.threads = threads}).value();
    InterruptEachCall(model.instance());
    for (const int64_t rows : {1, 8}) {
      const auto h = model.recur({x.data(), {rows, 16}, {0, 1}}, kForEver);
      EXPECT_EQ(h.status().code(), StatusCode::kCancelled);
    }
    const auto y = model.attend({x.data(), {1, 1, 65536, 32}, {0, 0, 0, 1}});
    EXPECT_EQ(y.status().code(), StatusCode::kCancelled);
    EXPECT_EQ(model.attend({x.data(), {1, 1, 4, 32}, {0, 0, 0, 1}}).value()[9],
              0.5F);
  }
}

TEST(Cancel, ReachesRunningAndWaitingCallsButNoLaterOne) {
  Served model = Served::Load().value();
  std::atomic<int> under_way = 0;
  auto note = [&] {
    thread_local bool noted = false;
    if (!std::exchange(noted, true)) ++under_way;
    return false;
  };
  SetCheck(model.instance(), note);
  const auto call = [&] {
    EXPECT_EQ(Remember(model, NAN).message(),
              "remember: the call was cancelled");
  };
  {
    const std::jthread first(call);
    const std::jthread second(call);
    while (under_way < 2) std::this_thread::yield();
    model.Cancel();
  }
  model.Cancel();
  EXPECT_TRUE(Remember(model, 1).ok());
}

TEST(Cancel, WorksInASignalHandler) {
  static Served* model = nullptr;
  Served loaded = Served::Load().value();
  model = &loaded;
  std::signal(SIGUSR1, [](int) { model->Cancel(); });
  auto signal = [] { return std::raise(SIGUSR1) != 0; };
  SetCheck(loaded.instance(), signal);
  EXPECT_EQ(Remember(loaded, NAN).message(),
            "remember: the call was cancelled");
  std::signal(SIGUSR1, SIG_DFL);
}

TEST(Cancel, ATimeoutIsForEachCallAndADeadlineForAll) {
  Served model = Served::Load().value();
  model.SetTimeout(std::chrono::milliseconds(1));
  EXPECT_EQ(Remember(model, NAN).message(),
            "remember: the call ran out of time");
  model.SetTimeout(Clock::duration::max() - Clock::duration(1));
  EXPECT_TRUE(Remember(model, 1).ok());

  auto expire = [&] {
    model.SetDeadline(Clock::now());
    return false;
  };
  SetCheck(model.instance(), expire);
  EXPECT_EQ(Remember(model, NAN).code(), StatusCode::kCancelled);
  EXPECT_EQ(Remember(model, 0).code(), StatusCode::kCancelled);
  model.instance().SetInterruptCheck(nullptr, nullptr);
  model.SetDeadline(Clock::time_point::max());
  EXPECT_TRUE(Remember(model, 0).ok());
}

TEST(Cancel, WorksFromC) {
  ingot_program* program = nullptr;
  ingot_instance* instance = nullptr;
  size_t entry = 0;
  ASSERT_FALSE(
      ingot_program_map("tests/runtime/served.ingot", "cpu", 1, &program) ||
      ingot_program_find_entry(program, "recur", &entry) ||
      ingot_instance_new(program, &instance));
  ingot_tensors* outputs = ingot_tensors_new();
  const std::vector<float> h(16);
  const std::vector<int64_t> shape = {1, 16};
  const std::vector<ingot_view> inputs = {
      {h.data(), INGOT_F32, 2, shape.data()}, {&kForEver, INGOT_I64}};
  const auto ending = [&] {
    EXPECT_EQ(ingot_instance_call(instance, entry, inputs.data(), 2, outputs),
              INGOT_CANCELLED);
    return std::string(ingot_last_error());
  };
  ingot_instance_set_timeout(instance, 1000);
  EXPECT_EQ(ending(), "recur: the call ran out of time");
  ingot_instance_set_timeout(instance, INT64_MAX);
  ingot_instance_set_deadline(instance, 1);
  EXPECT_EQ(ending(), "recur: the call ran out of time");
  ingot_instance_set_deadline(instance, INT64_MAX);
  const auto cancel = [](void* data) {
    ingot_instance_cancel(static_cast<ingot_instance*>(data));
    return false;
  };
  ingot_instance_set_interrupt_check(instance, cancel, instance);
  EXPECT_EQ(ending(), "recur: the call was cancelled");
  ingot_tensors_free(outputs);
  ingot_instance_free(instance);
  ingot_program_free(program);
}

// As CUDA's plans and the first release's do, these write the state unsaved.
// `repeat` is `state = x; while go: pass`, and `count` has no work in its loop.
Instance WithoutSaves(Device device) {
  format::Variant repeat;
  repeat.inputs = {{"x", DType::kF32}, {"go", DType::kBool}};
  repeat.cpu = repeat.cuda = {{0, 0, 0, 0, 4},
                              {{Opcode::kStateAddress, 0, 0},
                               {Opcode::kInputAddress, 1, 0},
                               {Opcode::kInputAddress, 2, 1},
                               {Opcode::kCopy, 0, 1, 4},
                               {Opcode::kLoadFlag, 3, 2},
                               {Opcode::kJumpIfZero, 7, 3},
                               {Opcode::kJump, 4}}};
  format::Variant count;
  count.cpu = count.cuda = {{0, 0, 0, 1, kForEver},
                            {{Opcode::kMove, 0, 2},
                             {Opcode::kLt, 1, 0, 4},
                             {Opcode::kJumpIfZero, 5, 1},
                             {Opcode::kAdd, 0, 0, 3},
                             {Opcode::kJump, 1}}};
  format::Description description;
  description.cpu_targets = {{testing::kOwnArchitecture}};
  description.states = {{{"state"}, format::WeightKind::kBuffer}};
  description.entries = {{"repeat", {repeat}}, {"count", {count}}};
  const std::string file =
      testing::ProgramFile(description, std::string(64, 0));
  return Program::Load(testing::SaveFile(file), {.device = device})
      ->NewInstance()
      .value();
}

void ExpectLoopsToStop(Device device) {
  Instance instance = WithoutSaves(device);
  const auto repeat = [&](float x, bool go) {
    return instance
        .Call("repeat", {View<const float>(&x, {}), View<const bool>(&go, {})})
        .status();
  };
  ASSERT_TRUE(repeat(3, false).ok());
  InterruptEachCall(instance);
  EXPECT_EQ(repeat(5, true).code(), StatusCode::kCancelled);
  EXPECT_EQ(StatesOf(instance).at("state")[0], 3);
  EXPECT_EQ(instance.Call("count", {}).status().code(), StatusCode::kCancelled);
}

TEST(Cancel, StopsTheHostsLoopsOnACpu) { ExpectLoopsToStop(Device::kCpu); }

TEST(Cancel, StopsTheHostsLoopsOnAGpu) { ExpectLoopsToStop(Device::kCuda); }

}  // namespace
}  // namespace ingot
