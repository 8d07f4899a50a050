#include "tools/cli/bench_command.h"

#include <algorithm>
#include <chrono>
#include <vector>

#include "compiler/base/error.h"
#include "compiler/base/files.h"
#include "compiler/base/text.h"
#include "compiler/inspect/json.h"
#include "compiler/inspect/page.h"
#include "compiler/inspect/text.h"
#include "compiler/pack/or_throw.h"
#include "tools/cli/inspect_command.h"
#include "tools/cli/made_up_inputs.h"
#include "tools/cli/outputs.h"

namespace ingot::cli {
namespace {

using pack::OrThrow;

bool HasWhile(const ir::Region& region) {
  return std::ranges::any_of(region.nodes, [](const ir::Node& node) {
    return node.op == ir::Op::kWhile ||
           std::ranges::any_of(node.regions, HasWhile);
  });
}

// A loop on tensor values may never end on made-up ones.
void RequireAnEnd(const ir::Module& module, const Program& program,
                  const EntryChoice& entry,
                  const std::vector<AnyView>& inputs) {
  if (std::ranges::none_of(module.functions, HasWhile, &ir::Function::body))
    return;
  constexpr std::chrono::seconds kPatience{30};
  Instance instance = OrThrow(program.NewInstance());
  instance.SetTimeout(kPatience);
  std::vector<AnyTensor> outputs;
  const Status status =
      instance.Call(entry, inputs.data(), inputs.size(), &outputs, nullptr);
  if (status.code() == StatusCode::kCancelled) {
    throw UserError(Cat("a call on made-up inputs did not end in ",
                        kPatience.count(), " s; give real ones with --inputs"));
  }
}

// Adds the size of each axis of an input, under its text.
inspect::Dims WithSizesOf(const format::Variant& variant,
                          const std::vector<AnyView>& inputs,
                          inspect::Dims dims) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::vector<std::string>& axes = variant.inputs[i].shape;
    for (size_t axis = 0; axis < axes.size(); ++axis)
      dims[axes[axis]] = inputs[i].shape[axis];
  }
  return dims;
}

}  // namespace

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
  const EntryChoice choice{entry, bound.variants.data(), bound.variants.size()};
  if (call.inputs.empty())
    RequireAnEnd(model.graph.module, program, choice, bound.inputs);
  Instance instance = OrThrow(program.NewInstance());
  inspect::Profile profile =
      Measure(analysis, instance, choice, bound.inputs, options.seconds);
  AddLimits(program.options(),
            WithSizesOf(described.variants[profile.variant], bound.inputs,
                        summary.dims),
            profile);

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
