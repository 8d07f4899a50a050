// Prints the ends of the table's last row, and the process's peak memory in
// KiB.

#include <cstdint>
#include <cstdio>
#include <fstream>
#include <string>

#include "runtime/program.h"

// Defined on the command line, so that linters need not build the table.
extern "C" const ingot::format::LinkedProgram PROGRAM;

int main() {
  auto instance = ingot::Program::Load(PROGRAM)->NewInstance().value();
  const int64_t last = 1'099'999;
  const auto outputs =
      instance.Call("forward", {ingot::View<const int64_t>(&last, {1})})
          .value();
  const float* row = outputs[0].data_as<float>();
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  status >> word;
  std::printf("%.0f %.0f %s\n", row[0], row[outputs[0].size() - 1],
              word.c_str());
}
