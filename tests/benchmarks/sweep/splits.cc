// Usage: splits PROGRAM THREADS TYPE SIZE...
//
// Prints how many times as fast a call on zeros would be with THREADS ideal
// cores as with one. Tasks run one by one, and each is charged to the first
// core that would be free, so the figure leaves out memory and the cost of
// waking threads.

#include <algorithm>
#include <chrono>
#include <iostream>
#include <limits>
#include <string>
#include <vector>

#include "runtime/format/kernel_abi.h"
#include "runtime/program.h"

namespace ingot {
namespace {

struct Simulation {
  std::vector<double> busy_seconds;  // Of each core, in the present launch.
  double saved_seconds = 0;
};

Simulation& TheSimulation() {
  static Simulation simulation;
  return simulation;
}

template <class Work>
double Seconds(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start)
      .count();
}

double SimulatedSeconds(const std::string& path, int threads,
                        const AnyTensor& input) {
  constexpr int kCalls = 12;
  Options options;
  options.threads = threads;
  Instance instance =
      Program::Load(path, options).value().NewInstance().value();
  double least = std::numeric_limits<double>::infinity();
  for (int call = 0; call < kCalls; ++call) {
    TheSimulation() = {.busy_seconds = std::vector<double>(threads)};
    const double seconds = Seconds(
        [&] { (void)instance.Call("forward", {input.view()}).value(); });
    least = std::min(least, seconds - TheSimulation().saved_seconds);
  }
  return least;
}

}  // namespace

// The linker puts this in the place of internal::Workers::Run.
void RunInTurn(
    void* workers, format::KernelTask task, const void* closure,
    int64_t
        count) __asm__("__wrap__ZN5ingot8internal7Workers3RunEPFvPKvllES3_l");
void RunInTurn(void* /*workers*/, format::KernelTask task, const void* closure,
               int64_t count) {
  // A running task asks for one more to learn of a cancel.
  if (count == 1) return task(closure, 0, 0);
  auto& [busy, saved] = TheSimulation();
  std::ranges::fill(busy, 0);
  saved += Seconds([&] {
    for (int64_t i = 0; i < count; ++i)
      *std::ranges::min_element(busy) += Seconds([&] { task(closure, i, 0); });
  });
  saved -= std::ranges::max(busy);
}

}  // namespace ingot

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  std::vector<int64_t> sizes;
  for (size_t i = 3; i < words.size(); ++i)
    sizes.push_back(std::stoll(words[i]));
  ingot::AnyTensor input;
  if (!input
           .Resize(
               words.at(2) == "i64" ? ingot::DType::kI64 : ingot::DType::kF32,
               ingot::Shape(sizes))
           .ok())
    return 1;
  std::fill_n(input.bytes(), input.byte_size(), std::byte{0});
  std::cout << ingot::SimulatedSeconds(words[0], 1, input) /
                   ingot::SimulatedSeconds(words[0], std::stoi(words[1]), input)
            << "\n";
}
