#include "tools/cli/inspect_command.h"

#include <charconv>
#include <cstdio>
#include <optional>

#include "compiler/base/error.h"
#include "compiler/base/files.h"
#include "compiler/base/text.h"
#include "compiler/cpu/sources.h"
#include "compiler/cuda/part.h"
#include "compiler/inspect/json.h"
#include "compiler/inspect/page.h"
#include "compiler/inspect/text.h"
#include "compiler/ir/printer.h"
#include "tools/cli/outputs.h"

namespace ingot::cli {
namespace {

// Lists the passes, or if `wanted` numbers or names one, gives the IR after it.
std::string PassesText(const inspect::Model& model, Device device,
                       const format::Description& description,
                       const std::string& wanted) {
  std::string list;
  std::optional<ir::Module> found;
  int number = 0;
  const passes::Observer observe = [&](std::string_view name,
                                       const ir::Module& module) {
    if (wanted == name || wanted == Cat(number)) found = module;
    list += Cat(number++, " ", name, "\n");
  };
  Watcher watcher{.common_pass = observe};
  (device == Device::kCpu ? watcher.cpu_pass : watcher.cuda_pass) = observe;
  Translate(model.graph, inspect::TargetsOf(description), watcher,
            {.blas = format::BlasUseOf(description)});
  if (wanted.empty()) return list;
  if (found) return ir::ToString(*found);
  throw UserError(Cat("there is no pass '", wanted, "'; --passes lists them"));
}

std::string KernelText(const inspect::Analysis& analysis, Device device,
                       const std::string& wanted) {
  const auto& kernels = analysis.on(device).kernels;
  for (size_t i = 0; i < kernels.size(); ++i) {
    if (wanted == Cat(i) || wanted == inspect::KernelName(kernels, i)) {
      return (device == Device::kCpu ? cpu::Prelude() : cuda::Prelude()) +
             kernels[i].source;
    }
  }
  throw UserError(
      Cat("there is no kernel '", wanted, "'; --steps lists those in use"));
}

// Says what it can of a file whose graph is missing, or is another release's.
void PrintSummary(const inspect::ProgramFile& file,
                  const InspectOptions& options) {
  inspect::Summary summary{.file = file, .dims = ParseDims(options.dims)};
  inspect::Model model;
  inspect::Analysis analysis;
  try {
    model = file.LoadModel(options.source_map);
    summary.model = &model;
    analysis = Analyse(file, model);
    summary.analysis = &analysis;
  } catch (const UserError& error) {
    if (!options.source_map.empty() || !options.dims.empty()) throw;
    std::fprintf(stderr, "ingot: some is left out, as %s\n", error.what());
  }
  inspect::CheckDims(model.graph, summary.dims);
  Print(options.json ? SummaryJson(summary) : SummaryText(summary));
}

}  // namespace

void Inspect(const InspectOptions& options) {
  const inspect::ProgramFile file(options.program);
  const Device device = options.device == "cuda" ? Device::kCuda : Device::kCpu;
  if (device == Device::kCuda && !inspect::HasCuda(file.description())) {
    throw UserError(
        Cat(options.program, " has no CUDA code; build it with --cuda-arch"));
  }
  const bool wants_passes = options.passes || !options.after_pass.empty();
  if (options.graph.empty() && !wants_passes && !options.steps &&
      options.kernel.empty() && options.html.empty()) {
    return PrintSummary(file, options);
  }
  const inspect::Model model = file.LoadModel(options.source_map);
  if (!options.graph.empty()) {
    return Print(GraphText(model, options.graph == "flat"
                                      ? inspect::Form::kFlat
                                      : inspect::Form::kByModule));
  }
  const inspect::Analysis analysis = Analyse(file, model);
  const inspect::Summary summary{file, &model, &analysis,
                                 ParseDims(options.dims)};
  inspect::CheckDims(model.graph, summary.dims);
  if (wants_passes)
    return Print(
        PassesText(model, device, file.description(), options.after_pass));
  if (options.steps) return Print(StepsText(summary, device));
  if (options.html.empty()) {
    return Print(KernelText(analysis, device, options.kernel));
  }
  RequireDistinct(options.html, {options.program, options.source_map});
  WriteFileAtomically(options.html, Page(summary, device, nullptr));
}

inspect::Dims ParseDims(const std::vector<std::string>& words) {
  inspect::Dims dims;
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    const char* const last = word.data() + word.size();
    const auto [end, error] = std::from_chars(word.data() + (equals + 1), last,
                                              dims[word.substr(0, equals)]);
    if (equals == std::string::npos || error != std::errc() || end != last) {
      throw UserError(Cat("--dim ", word, " is not like T=120"));
    }
  }
  return dims;
}

}  // namespace ingot::cli
