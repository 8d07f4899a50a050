// Prints the runtime's fixed costs. Times are medians.

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "runtime/internal/dispatcher.h"
#include "runtime/strided.h"
#include "tests/runtime/figures/mlp.h"
#include "tests/runtime/figures/neuron.h"

namespace ingot {
namespace {

using std::chrono::milliseconds;

const std::string kFolder = "tests/runtime/figures/";

void Require(bool holds) {
  if (!holds) throw std::runtime_error("what was being timed failed");
}

// Of one call, from 101 blocks of `calls`, each after a pause.
template <typename Call>
double Nanoseconds(int calls, milliseconds pause, Call call) {
  std::vector<double> times(101);
  for (double& time : times) {
    std::this_thread::sleep_for(pause);
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; ++i) Require(call());
    const std::chrono::nanoseconds taken =
        std::chrono::steady_clock::now() - start;
    time = static_cast<double>(taken.count()) / calls;
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

bool RunQuietly(std::string path) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null",
                                   O_WRONLY, 0);
  char* const arguments[] = {path.data(), nullptr};
  pid_t child = 0;
  int status =
      posix_spawn(&child, path.c_str(), &actions, nullptr, arguments, environ);
  posix_spawn_file_actions_destroy(&actions);
  return status == 0 && waitpid(child, &status, 0) == child && status == 0;
}

void Print(const std::string& what, double value, const char* unit) {
  std::printf("%-52s %8.1f %s\n", what.c_str(), value, unit);
}

void TimeNeuron() {
  auto neuron = models::Neuron::Load().value();
  const std::vector<float> x(5, 1);
  const AnyView input = View<const float>(x, {1, 5});
  internal::Dispatcher dispatcher(
      neuron.instance().program().description().entries[0]);
  Print("neuron: checking the input and the guards",
        Nanoseconds(10000, {},
                    [&] {
                      internal::Footprint footprint;
                      size_t variant = 0;
                      return Measure(input, &footprint).ok() &&
                             dispatcher.Choose(0, &input, 1, &variant).ok();
                    }),
        "ns");
  Tensor<float> y;
  Print("neuron: a whole call",
        Nanoseconds(10000, {},
                    [&] { return neuron.forward({x, {1, 5}}, &y).ok(); }),
        "ns");
}

void TimeThreads(int batch) {
  const std::vector<float> x(static_cast<size_t>(batch) * 256, 1);
  Tensor<float> y;
  for (const int threads : {1, 2}) {
    auto mlp = models::Mlp::Load({.threads = threads}).value();
    const auto call = [&] { return mlp.forward({x, {batch, 256}}, &y).ok(); };
    const std::string what = "mlp, batch " + std::to_string(batch) +
                             ", threads " + std::to_string(threads);
    Print(what + ": in a loop", Nanoseconds(50, {}, call) / 1e3, "us");
    Print(what + ": after a 2 ms pause",
          Nanoseconds(1, milliseconds(2), call) / 1e3, "us");
  }
}

}  // namespace
}  // namespace ingot

int main() {
  using ingot::kFolder;
  ingot::TimeNeuron();
  ingot::Print(
      "neuron: a binary, with the C++ library inside",
      static_cast<double>(std::filesystem::file_size(kFolder + "neuron_once")) /
          1e3,
      "KB");
  ingot::Print(
      "mlp: from process start to exit",
      ingot::Nanoseconds(
          1, {}, [] { return ingot::RunQuietly(kFolder + "mlp_once"); }) /
          1e6,
      "ms");
  for (const int batch : {1, 64}) ingot::TimeThreads(batch);
}
