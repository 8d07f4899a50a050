#include "tools/cli/build_progress.h"

#include <unistd.h>

#include <cstdio>

#include "compiler/base/text.h"

namespace ingot::cli {
namespace {

std::string Seconds(std::chrono::duration<double> time) {
  const auto tenths =
      std::chrono::round<std::chrono::duration<int64_t, std::deci>>(time)
          .count();
  return Cat(tenths / 10, ".", tenths % 10, " s");
}

void PrintLine(const std::string& text) {
  std::fprintf(stderr, "ingot: %s\n", text.c_str());
}

}  // namespace

BuildProgress::BuildProgress() : is_terminal_(isatty(STDERR_FILENO) == 1) {}

void BuildProgress::Begin(const char* stage) {
  EndStage();
  stage_ = stage;
  stage_start_ = Clock::now();
  // A whole line, since the model may print too.
  if (is_terminal_) PrintLine(Cat(stage, "..."));
}

cache::Progress BuildProgress::OfKernels() const {
  return {.made =
              [this](int done, int missing) {
                if (!is_terminal_) return;
                std::fprintf(stderr, "ingot: %d of %d kernels%c", done, missing,
                             done == missing ? '\n' : '\r');
              },
          .waiting =
              [] {
                PrintLine(
                    "waiting for another build, which is compiling the same "
                    "kernels");
              }};
}

void BuildProgress::Finish(const std::string& output,
                           const Compiled& compiled) {
  EndStage();
  const cache::Counts& counts = compiled.counts;
  PrintLine(
      Cat("built ", output, " in ", Seconds(Clock::now() - start_), " (",
          Join(times_), "); program ", compiled.program_hit ? "hit" : "miss",
          "; kernels: ", counts.compiled, " compiled, ", counts.local_hits,
          " local hits, ", counts.remote_hits, " remote hits"));
}

void BuildProgress::EndStage() {
  if (stage_ == nullptr) return;
  times_.push_back(Cat(stage_, " ", Seconds(Clock::now() - stage_start_)));
  stage_ = nullptr;
}

}  // namespace ingot::cli
