// Writes a program whose kernels are missing, which is all that ONNX export
// needs and spares its tests the time of compiling them.
//
// Usage: pack_without_code GRAPH WEIGHTS PROGRAM

#include "compiler/base/files.h"
#include "compiler/pack/code_file.h"
#include "compiler/pack/pack.h"
#include "compiler/translate.h"

// NOLINTNEXTLINE(bugprone-exception-escape): the test shows what it prints.
int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const std::string graph = ingot::ReadFile(argv[1]);
  ingot::Translation translation = ingot::Translate(
      ingot::graph::ReadGraph(graph), ingot::ParseTargets({}, {}));
  for (const auto& kernel : translation.cpu_kernels) {
    translation.description.cpu_kernels.push_back({kernel.name});
  }
  ingot::pack::Pack(
      {.code = ingot::pack::SerializeCode(translation.description),
       .graph = graph,
       .captured_weights_path = argv[2],
       .program_path = argv[3]});
}
