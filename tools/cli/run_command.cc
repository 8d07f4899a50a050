#include "tools/cli/run_command.h"

#include <algorithm>
#include <map>
#include <vector>

#include "compiler/base/error.h"
#include "compiler/base/text.h"
#include "compiler/header/overloads.h"
#include "compiler/pack/or_throw.h"
#include "compiler/pack/safetensors.h"
#include "runtime/format/description.h"
#include "runtime/format/operator_text.h"
#include "runtime/program.h"
#include "runtime/strided.h"
#include "runtime/weights/weights_file.h"
#include "tools/cli/libtorch.h"

namespace ingot::cli {
namespace {

using pack::OrThrow;

// The variant that uses most of the file's tensors, and needs no others.
const format::Variant& MatchByNames(const format::Entry& entry,
                                    const Tensors& tensors,
                                    const std::string& path) {
  const auto is_missing = [&](const format::Port& port) {
    return !tensors.contains(port.name);
  };
  const format::Variant* best = nullptr;
  for (const format::Variant& variant : entry.variants) {
    if (std::ranges::none_of(variant.inputs, is_missing) &&
        (best == nullptr || variant.inputs.size() > best->inputs.size())) {
      best = &variant;
    }
  }
  if (best != nullptr) return *best;
  const format::Variant& first = entry.variants.front();
  const format::Port& port = *std::ranges::find_if(first.inputs, is_missing);
  std::vector<std::string> names;
  for (const auto& [name, tensor] : tensors) names.push_back(name);
  throw UserError(Cat(
      entry.name, ": the input '", port.name, "' (", DTypeName(port.dtype), "[",
      Join(port.shape), "]) is missing; ",
      path.empty() ? "give it in a file with --inputs"
                   : Cat(path, " has ", names.empty() ? "none" : Join(names))));
}

}  // namespace

// Copies, since an entry may write its inputs.
Tensors ReadInputs(const std::string& path) {
  Tensors tensors;
  if (path.empty()) return tensors;
  const WeightsFile file = OrThrow(WeightsFile::Open({path}));
  for (const auto& [name, view] : file.tensors()) {
    OrThrow(tensors[name].Resize(view.dtype, view.shape));
    internal::Gather(view, tensors[name].bytes());
  }
  return tensors;
}

size_t ChooseEntry(const Program& program, const std::string& name) {
  if (name.empty() && program.description().entries.size() == 1) return 0;
  return OrThrow(program.FindEntry(name.empty() ? "forward" : name));
}

Program LoadProgram(const RunOptions& options) {
  Options load;
  OrThrow(ParseDevice(options.device, &load));
  load.threads = options.threads;
  Program program = OrThrow(Program::Load(options.program, load));
  if (!format::CalledOperators(program.description()).empty()) {
    LoadLibTorch(options.libraries);
  }
  return program;
}

Arguments BindByName(const format::Entry& entry, const Tensors& tensors,
                     const std::string& path) {
  const format::Variant& named = MatchByNames(entry, tensors, path);
  Arguments arguments;
  for (const format::Port& port : named.inputs) {
    arguments.inputs.push_back(tensors.at(port.name).view());
    arguments.inputs.back().writable = true;
  }
  for (size_t i = 0; i < entry.variants.size(); ++i) {
    if (header::TakeSameArguments(entry.variants[i], named)) {
      arguments.variants.push_back(i);
    }
  }
  return arguments;
}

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
