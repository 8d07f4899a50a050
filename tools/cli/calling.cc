#include "tools/cli/calling.h"

#include <algorithm>

#include "compiler/base/error.h"
#include "compiler/base/text.h"
#include "compiler/header/overloads.h"
#include "compiler/pack/or_throw.h"
#include "runtime/format/operator_text.h"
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
  const Result<WeightsFile> file = WeightsFile::Open({path});
  if (file.status().code() == StatusCode::kCorrupt) {
    throw UserError(Cat("cannot read the inputs in ", path,
                        ": it is not a whole file of named tensors; write it "
                        "with safetensors.torch.save_file({'x': x}, path), "
                        "under the names of the entry's arguments"));
  }
  OrThrow(file.status());
  for (const auto& [name, view] : file->tensors()) {
    OrThrow(tensors[name].Resize(view.dtype, view.shape));
    internal::Gather(view, tensors[name].bytes());
  }
  return tensors;
}

size_t ChooseEntry(const Program& program, const std::string& name) {
  if (name.empty() && program.description().entries.size() == 1) return 0;
  return OrThrow(program.FindEntry(name.empty() ? "forward" : name));
}

Program LoadProgram(const CallOptions& options) {
  Options load;
  OrThrow(ParseDevice(options.device, &load));
  load.threads = options.threads;
  Program program = OrThrow(Program::Load(options.program, load));
  if (!format::CalledOperators(program.description()).empty()) {
    LoadLibTorch(options.libraries);
  }
  return program;
}

BoundInputs BindByName(const format::Entry& entry, const Tensors& tensors,
                       const std::string& path) {
  const format::Variant& named = MatchByNames(entry, tensors, path);
  BoundInputs bound;
  for (const format::Port& port : named.inputs) {
    bound.inputs.push_back(tensors.at(port.name).view());
    bound.inputs.back().writable = true;
  }
  for (size_t i = 0; i < entry.variants.size(); ++i) {
    if (header::TakeSameArguments(entry.variants[i], named)) {
      bound.variants.push_back(i);
    }
  }
  return bound;
}

}  // namespace ingot::cli
