#include "tools/cli/run_command.h"

#include <vector>

#include "compiler/base/text.h"
#include "compiler/pack/or_throw.h"
#include "compiler/pack/safetensors.h"
#include "runtime/program.h"

namespace ingot::cli {

using pack::OrThrow;

void Run(const RunOptions& options) {
  const Program program = LoadProgram(options);
  // Beside reading files and starting up, this costs a one-off run little.
  OrThrow(program.VerifyWeights().WithContext(options.program));
  const size_t index = ChooseEntry(program, options.entry);
  const format::Entry& entry = program.description().entries[index];

  const Tensors tensors = ReadInputs(options.inputs);
  const auto [inputs, alike] = BindByName(entry, tensors, options.inputs);
  std::vector<AnyTensor> outputs;
  size_t variant = 0;
  OrThrow(OrThrow(program.NewInstance())
              .Call({index, alike.data(), alike.size()}, inputs.data(),
                    inputs.size(), &outputs, &variant));

  std::vector<NamedView> results;
  results.reserve(outputs.size());
  for (const AnyTensor& output : outputs) {
    results.push_back({Cat("output_", results.size()), output.view()});
  }
  for (const int32_t written : entry.variants[variant].written_inputs) {
    results.push_back(
        {entry.variants[variant].inputs[written].name, inputs[written]});
  }
  pack::WriteSafetensors(options.outputs, results);
}

}  // namespace ingot::cli
