// What a program asks of the process around it: stack, threads and memory.

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "runtime/format/description.h"
#include "runtime/weights/replace.h"
#include "runtime/weights/save.h"
#include "tests/runtime/handmade.h"
#include "tests/runtime/served.h"

namespace ingot {
namespace {

using models::Served;

int64_t ProcessStatus(const std::string& key) {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != key;) {
  }
  int64_t value = -1;
  status >> value;
  return value;
}

// An emulator has threads of its own.
const int64_t kOtherThreads = ProcessStatus("Threads:") - 1;

int64_t Threads() { return ProcessStatus("Threads:") - kOtherThreads; }

// The system still counts a thread for a moment after it has been joined.
void AwaitOneThread() {
  alarm(120);
  while (Threads() != 1) std::this_thread::yield();
  alarm(0);
}

void OnSmallStack(std::function<void()> work) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, size_t{128} << 10);
  // A smaller guard would let a large frame step over it unnoticed.
  pthread_attr_setguardsize(&attributes, size_t{4} << 20);
  const auto run = [](void* given) -> void* {
    (*static_cast<std::function<void()>*>(given))();
    return nullptr;
  };
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, run, &work), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

std::vector<float> Attend(Instance& instance) {
  std::vector<float> x(size_t{200} * 32);
  for (size_t i = 0; i < x.size(); ++i) x[i] = static_cast<float>(i % 7) / 8;
  const auto y =
      instance.Call("attend", {View<const float>(x, {1, 1, 200, 32})}).value();
  return {y[0].data_as<float>(), y[0].data_as<float>() + y[0].size()};
}

TEST(Hosting, ASmallStackWillDo) {
  const std::vector<float> expected = Attend(Served::Load()->instance());
  for (const int threads : {1, 2}) {
    OnSmallStack([&] {
      const Program program =
          Program::Load("tests/runtime/served.ingot", {.threads = threads})
              .value();
      Instance instance = program.NewInstance().value();
      const std::string path = ::testing::TempDir() + "small.safetensors";
      EXPECT_TRUE(SaveWeights(instance, path).ok());
      EXPECT_TRUE(ReplaceWeightsFromFiles(program, {path}).ok());
      EXPECT_TRUE(Attend(instance) == expected);
    });
  }
}

TEST(Hosting, WorkersEndWithTheLastProgram) {
  AwaitOneThread();
  for (int round = 0; round < 20; ++round) {
    {
      Served model = Served::Load({.threads = 4}).value();
      Attend(model.instance());
      EXPECT_EQ(Threads(), 4);
    }
    AwaitOneThread();
  }
}

TEST(Hosting, ALibraryUnloadsWithItsWorkers) {
  const char* const path = "tests/runtime/libplugin.so";
  AwaitOneThread();
  for (int round = 0; round < 20; ++round) {
    void* library = dlopen(path, RTLD_NOW);
    ASSERT_NE(library, nullptr) << dlerror();
    void* run = dlsym(library, round % 2 == 0 ? "RunStatic" : "RunLeaked");
    EXPECT_TRUE(reinterpret_cast<bool (*)()>(run)());
    EXPECT_EQ(Threads(), 3);
    ASSERT_EQ(dlclose(library), 0);
    EXPECT_EQ(dlopen(path, RTLD_NOW | RTLD_NOLOAD), nullptr);
    AwaitOneThread();
  }
}

TEST(Hosting, TheProcessMayExitInTheMiddleOfACall) {
  const auto exit_during_call = [] {
    Served model = Served::Load({.threads = 2}).value();
    model.instance().SetInterruptCheck([](void*) -> bool { std::exit(7); },
                                       nullptr);
    const std::vector<float> h(size_t{8} * 16);
    static_cast<void>(model.recur({h, {8, 16}}, int64_t{1} << 40));
  };
  AwaitOneThread();
  EXPECT_EXIT(exit_during_call(), ::testing::ExitedWithCode(7), "");
}

TEST(Hosting, ReplacedWeightsGiveTheirMemoryBackThoughAnInstanceIsIdle) {
  constexpr int64_t kElements = 4 << 20;
  constexpr int64_t kKilobytes = kElements * 4 / 1024;
  format::Description description;
  description.cpu_targets = {{testing::kOwnArchitecture}};
  description.weights = {{.names = {"large"}, .shape = {kElements}},
                         {.names = {"small"}}};
  const std::string path = testing::SaveFile(
      testing::ProgramFile(description, std::string(kElements * 4 + 64, 1)));
  const Program program = Program::Load(path).value();
  const Instance idle = program.NewInstance().value();
  const float small = *program.ReadWeight("small")->data_as<float>();

  const int64_t before = ProcessStatus("RssAnon:");
  const float zero = 0;
  const View<const float> zeros(&zero, {kElements}, {0});
  ASSERT_TRUE(
      program.ReplaceWeights({{"large", zeros}}, WeightMatch::kSome).ok());
  EXPECT_LT(ProcessStatus("RssAnon:") - before, kKilobytes / 2);
  EXPECT_EQ(*program.ReadWeight("small")->data_as<float>(), small);
  EXPECT_TRUE(program.VerifyWeights().ok());
}

}  // namespace
}  // namespace ingot
