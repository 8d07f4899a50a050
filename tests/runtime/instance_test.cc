// Instances, weights and threads, on a program whose kernels are C++ functions.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <limits>
#include <thread>
#include <vector>

#include "runtime/program.h"
#include "tests/runtime/handmade.h"

namespace ingot {
namespace {

using format::Opcode;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::atomic<int> preparations = 0;

float* Floats(int64_t address) { return reinterpret_cast<float*>(address); }

// derived = a + b
void AddWeights(const int64_t* arguments, const format::KernelContext*) {
  ++preparations;
  *Floats(arguments[2]) = *Floats(arguments[0]) + *Floats(arguments[1]);
}

// y = x * derived - b, by way of the arena; calls += 1
void Scale(const int64_t* arguments, const format::KernelContext* context) {
  const auto task = [](const void* closure, int64_t i, int64_t) {
    const auto* given = static_cast<const int64_t*>(closure);
    Floats(given[6])[i] = Floats(given[1])[i] * *Floats(given[2]);
  };
  context->parallel(context, task, arguments, arguments[0]);
  for (int64_t i = 0; i < arguments[0]; ++i) {
    Floats(arguments[4])[i] = Floats(arguments[6])[i] - *Floats(arguments[3]);
  }
  *Floats(arguments[5]) += 1;
}

format::Description Scaler() {
  format::Variant variant;
  variant.inputs = {{"x", DType::kF32, {"N"}}};
  variant.outputs = {{"", DType::kF32, {"N"}}};
  variant.guards = {{64, 0, 0},
                    {{Opcode::kInputSize, 1, 0, 0},
                     {Opcode::kLe, 2, 1, 0},
                     {Opcode::kGuard, 2, 0, 0}},
                    {1, 1},
                    {"x.shape[0] = {} is outside 0..64"}};
  variant.cpu = {{0, 0, 0, 0, 0, 0, 0, 4, 0},
                 {{Opcode::kInputSize, 0, 0, 0},
                  {Opcode::kInputAddress, 1, 0},
                  {Opcode::kDerivedAddress, 2, 0},
                  {Opcode::kWeightAddress, 3, 1},
                  {Opcode::kOutputAddress, 4, 0, 0},
                  {Opcode::kStateAddress, 5, 0},
                  {Opcode::kMul, 8, 0, 7},
                  {Opcode::kArena, 6, 8},
                  {Opcode::kLaunch, 0, 2}},
                 {1, 0, 7, 0, 1, 2, 3, 4, 5, 6}};
  format::Description description;
  description.weights = {{{"a"}}, {{"b", "tied"}}};
  description.states = {{{"calls"}, format::WeightKind::kBuffer}};
  description.entries = {{"scale", {variant}}};
  description.cpu_targets = {{testing::kOwnArchitecture}};
  description.cpu_kernels = {testing::KernelThatCalls(Scale),
                             testing::KernelThatCalls(AddWeights)};
  description.prepare_cpu = {1,
                             {{0, 0, 0, 4},
                              {{Opcode::kWeightAddress, 0, 0},
                               {Opcode::kWeightAddress, 1, 1},
                               {Opcode::kOutputAddress, 2, 0, 0},
                               {Opcode::kLaunch, 1, 2}},
                              {1, 3, 3, 0, 1, 2}}};
  return description;
}

// With a = 2, b = 1 and calls = 10, so that y = 3 * x - 1.
Program Load(int threads = 1) {
  std::vector<float> data(48);
  data[0] = 2;
  data[16] = 1;
  data[32] = 10;
  const std::string file = testing::ProgramFile(
      Scaler(), {reinterpret_cast<char*>(data.data()), data.size() * 4});
  return Program::Load(testing::SaveFile(file), {.threads = threads}).value();
}

AnyView Scalar(const float& value) { return View<const float>(&value, {}); }

std::vector<float> Values(const AnyTensor& tensor) {
  return {tensor.data_as<float>(), tensor.data_as<float>() + tensor.size()};
}

std::vector<float> Call(Instance& instance, const AnyView& x) {
  return Values(instance.Call("scale", {x}).value().at(0));
}

std::vector<float> Call(Instance& instance, const std::vector<float>& x) {
  return Call(instance, View<const float>(x, {x.size()}));
}

float Calls(Instance& instance) {
  return *static_cast<const float*>(instance.State("calls")->data);
}

TEST(Instance, HasItsOwnStateUntilReset) {
  const Program program = Load();
  Instance first = program.NewInstance().value();
  Instance second = program.NewInstance().value();
  EXPECT_THAT(Call(first, {1, 2}), ElementsAre(2, 5));
  EXPECT_THAT(Call(first, std::vector<float>{}), ElementsAre());
  EXPECT_EQ(Calls(first), 12);
  EXPECT_EQ(Calls(second), 10);
  ASSERT_TRUE(first.SetState("calls", Scalar(-1)).ok());
  EXPECT_EQ(Calls(first), -1);
  ASSERT_TRUE(first.Reset().ok());
  EXPECT_EQ(Calls(first), 10);
}

TEST(Instance, KeepsItsProgramAlive) {
  Instance instance = Load().NewInstance().value();
  instance = Load().NewInstance().value();
  EXPECT_THAT(Call(instance, std::vector<float>{1}), ElementsAre(2));
}

TEST(Instance, RefusesBadInputsBeforeAnyKernelRuns) {
  Instance instance = Load().NewInstance().value();
  const std::vector<float> x(65);
  const std::vector<double> doubles(2);
  const int64_t huge = std::numeric_limits<int64_t>::max() / 2;
  const auto expect = [&](const std::vector<AnyView>& inputs, StatusCode code,
                          const char* message) {
    const Status status = instance.Call("scale", inputs).status();
    EXPECT_EQ(status.code(), code) << message;
    EXPECT_THAT(status.message(), HasSubstr(message));
  };
  using In = View<const float>;
  constexpr StatusCode kGuard = StatusCode::kGuard;
  constexpr StatusCode kInvalid = StatusCode::kInvalidArgument;
  expect({In(x, {65})}, kGuard, "scale: x.shape[0] = 65 is outside 0..64");
  expect({In(x, {5, 13})}, kGuard, "scale: x has rank 2, not 1");
  expect({View<const double>(doubles, {2})}, kGuard, "x has type f64, not f32");
  expect({}, kGuard, "expected 1 input (x), got 0");
  expect({In(x, {64})}, kInvalid, "x holds 65 elements");
  expect({In(x.data(), {-1})}, kInvalid, "a size is negative");
  expect({In(x.data(), {huge, huge})}, kInvalid, "the product overflows");
  expect({In(x.data(), {3}, {huge})}, kInvalid, "strides that overflow");
  expect({In(x.data(), {3}, {1, 1})}, kInvalid, "but the strides [1, 1]");
  expect({In(x.data(), std::vector<int64_t>(17, 1))}, kInvalid, "16 axes");
  expect({AnyView(DType::kF32, nullptr, {1})}, kInvalid, "x has no data");
  expect({AnyView(DType::kF32, instance.State("calls")->data, {1})}, kInvalid,
         "x is a view of the program's state");
  EXPECT_THAT(instance.Call("scales", {}).status().message(),
              HasSubstr("no entry 'scales'; it has scale"));
  EXPECT_EQ(Calls(instance), 10);
  EXPECT_THAT(Call(instance, {0, 1}), ElementsAre(-1, 2));
}

TEST(Instance, ReadsAnyStridesAndAlignment) {
  Instance instance = Load().NewInstance().value();
  const std::vector<float> x = {1, 2, 3};
  using In = View<const float>;
  EXPECT_THAT(Call(instance, In(&x[2], {2}, {-2})), ElementsAre(8, 2));
  EXPECT_THAT(Call(instance, In(&x[1], {2}, {0})), ElementsAre(5, 5));
  std::vector<char> bytes(5);
  std::memcpy(&bytes[1], &x[2], 4);
  EXPECT_THAT(Call(instance, AnyView(DType::kF32, &bytes[1], {1})),
              ElementsAre(8));
}

TEST(Instance, TakesItsOwnResultAsAnInput) {
  Instance instance = Load().NewInstance().value();
  const std::vector<float> x = {1, 2};
  auto outputs = instance.Call("scale", {View<const float>(x, {2})}).value();
  for (int i = 0; i < 2; ++i) {
    const AnyView last = outputs[0].view();
    ASSERT_TRUE(instance.Call(0, &last, 1, &outputs).ok());
  }
  EXPECT_THAT(Values(outputs[0]), ElementsAre(14, 41));
}

TEST(Weights, ArePreparedOnceForAllInstancesAndAgainWhenReplaced) {
  const Program program = Load();
  Instance first = program.NewInstance().value();
  Instance second = program.NewInstance().value();
  preparations = 0;
  for (Instance* each : {&first, &second, &first}) Call(*each, {1, 2});
  EXPECT_EQ(preparations, 1);
  ASSERT_TRUE(
      program.ReplaceWeights({{"tied", Scalar(4)}}, WeightMatch::kSome).ok());
  for (Instance* each : {&first, &second}) {
    EXPECT_THAT(Call(*each, {1, 2}), ElementsAre(2, 8));
  }
  EXPECT_EQ(preparations, 2);
}

TEST(Weights, AreReplacedAllOrNothing) {
  const Program program = Load();
  const std::vector<float> pair = {1, 2};
  const int32_t integer = 1;
  const auto refusal = [&](const NamedView& bad, WeightMatch match) {
    return program.ReplaceWeights({{"a", Scalar(9)}, bad}, match).message();
  };
  EXPECT_THAT(refusal({"b", View<const float>(pair, {2})}, WeightMatch::kSome),
              HasSubstr("'b' is f32[2], but the model needs f32[]"));
  EXPECT_THAT(
      refusal({"b", View<const int32_t>(&integer, {})}, WeightMatch::kSome),
      HasSubstr("'b' is i32[], but the model needs f32[]"));
  EXPECT_THAT(refusal({"c", Scalar(9)}, WeightMatch::kSome),
              HasSubstr("no parameter or buffer named 'c'"));
  EXPECT_THAT(refusal({"a", Scalar(9)}, WeightMatch::kSome),
              HasSubstr("'a' is given twice"));
  EXPECT_THAT(refusal({"b", Scalar(9)}, WeightMatch::kAll),
              HasSubstr("no tensor named 'calls'"));
  EXPECT_THAT(Values(program.ReadWeight("a").value()), ElementsAre(2));
  Instance instance = program.NewInstance().value();
  EXPECT_THAT(Call(instance, {1, 2}), ElementsAre(2, 5));
}

TEST(Weights, GiveTheStateItsValueOnReset) {
  const Program program = Load();
  Instance instance = program.NewInstance().value();
  ASSERT_TRUE(
      program.ReplaceWeights({{"calls", Scalar(50)}}, WeightMatch::kSome).ok());
  EXPECT_EQ(Calls(instance), 10);
  ASSERT_TRUE(instance.Reset().ok());
  EXPECT_EQ(Calls(instance), 50);
}

constexpr int kThreads = 4;
constexpr int kCalls = 300;

TEST(Threads, TakeTurnsOnOneInstance) {
  Instance instance = Load(2).NewInstance().value();
  {
    std::vector<std::jthread> threads;
    for (int t = 0; t < kThreads; ++t) {
      threads.emplace_back([&, value = static_cast<float>(t)] {
        for (int i = 0; i < kCalls; ++i) {
          EXPECT_THAT(Call(instance, std::vector<float>(i % 64, value)),
                      Each(3 * value - 1));
        }
      });
    }
  }
  EXPECT_EQ(Calls(instance), 10 + kThreads * kCalls);
}

// While a = 2 * b, y = 3 * b * x - b: a mixture of two sets gives no such pair.
TEST(Threads, SeeWholeSetsOfWeightsWhileTheyAreReplaced) {
  const Program program = Load(2);
  const std::jthread replacer([&](const std::stop_token& stop) {
    for (int i = 0; !stop.stop_requested(); i = (i + 1) % 1000) {
      const auto b = static_cast<float>(i);
      EXPECT_TRUE(program
                      .ReplaceWeights({{"a", Scalar(2 * b)}, {"b", Scalar(b)}},
                                      WeightMatch::kSome)
                      .ok());
      std::this_thread::yield();
    }
  });
  std::vector<std::jthread> threads;
  for (int t = 0; t < kThreads; ++t) {
    threads.emplace_back([&] {
      Instance instance = program.NewInstance().value();
      for (int i = 0; i < kCalls; ++i) {
        const std::vector<float> y = Call(instance, {0, 1});
        EXPECT_EQ(y[1], -2 * y[0]);
        std::this_thread::yield();
      }
      EXPECT_EQ(Calls(instance), 10 + kCalls);
    });
  }
}

}  // namespace
}  // namespace ingot
