#include "tools/cli/bench_command.h"

#include "compiler/base/files.h"
#include "compiler/inspect/json.h"
#include "compiler/inspect/page.h"
#include "compiler/inspect/text.h"
#include "compiler/pack/or_throw.h"
#include "tools/cli/inspect_command.h"
#include "tools/cli/made_up_inputs.h"
#include "tools/cli/outputs.h"

namespace ingot::cli {

using pack::OrThrow;

void Bench(const BenchOptions& options) {
  const CallOptions& call = options.call;
  for (const std::string& output : {options.trace, options.html}) {
    RequireDistinct(output, {call.program, call.inputs, options.source_map});
  }
  const inspect::ProgramFile file(call.program);
  const inspect::Model model = file.LoadModel(options.source_map);
  const inspect::Analysis analysis = Analyse(file, model);
  const Program program = LoadProgram(call);
  const inspect::Summary summary{file, &model, &analysis,
                                 ParseDims(options.dims),
                                 program.options().threads};
  inspect::CheckDims(model.graph, summary.dims);

  const size_t entry = ChooseEntry(program, call.entry);
  const format::Entry& described = program.description().entries[entry];
  const Tensors tensors =
      call.inputs.empty()
          ? MakeUpInputs(model.graph, described.name, summary.dims)
          : ReadInputs(call.inputs);
  const BoundInputs bound = BindByName(described, tensors, call.inputs);
  Instance instance = OrThrow(program.NewInstance());
  const inspect::Profile profile = Measure(
      analysis, instance, {entry, bound.variants.data(), bound.variants.size()},
      bound.inputs, options.seconds);

  Print(options.json ? ProfileJson(summary, profile)
                     : ProfileText(summary, profile));
  if (!options.trace.empty()) {
    WriteFileAtomically(options.trace, TraceJson(summary, profile));
  }
  if (!options.html.empty()) {
    WriteFileAtomically(options.html,
                        Page(summary, program.options().device, &profile));
  }
}

}  // namespace ingot::cli
