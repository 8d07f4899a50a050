#include "tools/cli/bench_command.h"

#include <algorithm>
#include <cstring>
#include <random>

#include "compiler/base/error.h"
#include "compiler/base/files.h"
#include "compiler/base/text.h"
#include "compiler/inspect/json.h"
#include "compiler/inspect/page.h"
#include "compiler/inspect/text.h"
#include "compiler/ir/substitution.h"
#include "compiler/pack/or_throw.h"
#include "runtime/half.h"
#include "tools/cli/inspect_command.h"

namespace ingot::cli {
namespace {

using pack::OrThrow;

// Fills a tensor with what `next` gives.
template <typename Next>
void Generate(AnyTensor& tensor, Next next) {
  for (size_t i = 0; i < tensor.size(); ++i) {
    const auto value = next();
    std::memcpy(tensor.bytes() + i * sizeof(value), &value, sizeof(value));
  }
}

// Floats lie in 0..1. All other elements are `integer`.
void Fill(AnyTensor& tensor, int64_t integer) {
  std::minstd_rand bits(tensor.size());
  const auto fraction = [&] {
    return static_cast<float>(bits() % 4096) / 4096;
  };
  switch (tensor.dtype()) {
    case DType::kF32:
      return Generate(tensor, fraction);
    case DType::kF64:
      return Generate(tensor, [&] { return double{fraction()}; });
    case DType::kF16:
      return Generate(tensor, [&] { return Half::FromFloat(fraction()); });
    case DType::kBF16:
      return Generate(tensor, [&] { return BFloat16::FromFloat(fraction()); });
    default:
      const auto width = static_cast<size_t>(DTypeBytes(tensor.dtype()));
      for (size_t i = 0; i < tensor.size(); ++i) {
        std::memcpy(tensor.bytes() + i * width, &integer, width);
      }
  }
}

// Nothing unless the variant takes these sizes.
std::optional<ir::Substitution> BindDims(const graph::Variant& variant,
                                         const ir::Function& function,
                                         const inspect::Dims& dims) {
  ir::Substitution bind;
  for (size_t i = 0; i < variant.dims.size(); ++i) {
    const ir::Interval range = ir::RangeOf(function.symbols[i]);
    const auto given = dims.find(variant.dims[i]);
    if (given == dims.end() && range.low != range.high) {
      throw UserError(Cat("`", variant.signature, "` needs --dim ",
                          variant.dims[i], "=SIZE, or --inputs"));
    }
    const int64_t value = given == dims.end() ? range.low : given->second;
    if (value < range.low || value > range.high) return std::nullopt;
    bind.Bind(function.symbols[i], value);
  }
  for (const graph::Guard& guard : variant.guards) {
    if (bind(guard.holds) == 0) return std::nullopt;
  }
  return bind;
}

Tensors MakeUpInputs(const graph::Graph& graph, const std::string& name,
                     const inspect::Dims& dims) {
  const auto entry =
      std::ranges::find(graph.entries, name, &graph::Entry::name);
  if (entry == graph.entries.end()) throw UserError(name + " needs --inputs");
  for (const graph::Variant& variant : entry->variants) {
    const ir::Function& function = graph.module.functions[variant.function];
    const auto bind = BindDims(variant, function, dims);
    if (!bind) continue;
    Tensors tensors;
    for (size_t i = 0; i < variant.inputs.size(); ++i) {
      const graph::Input& input = variant.inputs[i];
      const ir::Type type =
          (*bind)(function.types[function.body.parameters[i]]);
      std::vector<int64_t> shape;
      shape.reserve(type.shape.size());
      for (const ir::Size& size : type.shape) shape.push_back(size.constant());
      OrThrow(tensors[input.name].Resize(type.dtype, shape));
      Fill(tensors[input.name],
           input.dim
               ? (*bind)(function.symbols[*input.dim]).constant()
               : input.equals.value_or(type.dtype == DType::kBool ? 1 : 0));
    }
    return tensors;
  }
  throw UserError(Cat(name, " does not take ", inspect::ToString(dims),
                      "; `ingot inspect` lists its guards"));
}

}  // namespace

void Bench(const BenchOptions& options) {
  const RunOptions& run = options.run;
  for (const std::string& output : {options.trace, options.html}) {
    RequireDistinct(output, {run.program, run.inputs, options.source_map});
  }
  const inspect::ProgramFile file(run.program);
  const inspect::Model model = file.LoadModel(options.source_map);
  const inspect::Analysis analysis = Analyse(file, model);
  const Program program = LoadProgram(run);
  const inspect::Summary summary{file, &model, &analysis,
                                 ParseDims(options.dims),
                                 program.options().threads};
  CheckDims(analysis, summary.dims);

  const size_t entry = ChooseEntry(program, run.entry);
  const format::Entry& described = program.description().entries[entry];
  const Tensors tensors =
      run.inputs.empty()
          ? MakeUpInputs(model.graph, described.name, summary.dims)
          : ReadInputs(run.inputs);
  const Arguments arguments = BindByName(described, tensors, run.inputs);
  Instance instance = OrThrow(program.NewInstance());
  const inspect::Profile profile =
      Measure(analysis, instance,
              {entry, arguments.variants.data(), arguments.variants.size()},
              arguments.inputs, options.seconds);

  Print(options.json ? ProfileJson(summary, profile)
                     : ProfileText(summary, profile));
  if (!options.trace.empty()) {
    WriteFileAtomically(options.trace, TraceJson(summary, profile));
  }
  if (!options.html.empty()) {
    const bool on_cpu = program.options().device == Device::kCpu;
    WriteFileAtomically(
        options.html,
        Page(summary, on_cpu ? lower::Device::kCpu : lower::Device::kCuda,
             &profile));
  }
}

}  // namespace ingot::cli
