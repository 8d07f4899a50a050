#include "tools/cli/compare_command.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <utility>
#include <vector>

#include "compiler/base/error.h"
#include "compiler/base/text.h"
#include "compiler/inspect/formatting.h"
#include "compiler/pack/or_throw.h"
#include "runtime/format/quantization.h"
#include "tools/cli/output_error.h"
#include "tools/cli/outputs.h"

namespace ingot::cli {
namespace {

using format::Quantization;
using pack::OrThrow;
using Outputs = std::vector<AnyTensor>;

// From the first state and from inputs that no call has written.
Outputs CallAfresh(const Program& program, const CompareOptions& options) {
  const size_t index = ChooseEntry(program, options.entry);
  const Tensors tensors = ReadInputs(options.inputs);
  const auto [inputs, alike] =
      BindByName(program.description().entries[index], tensors, options.inputs);
  Outputs outputs;
  OrThrow(OrThrow(program.NewInstance())
              .Call({index, alike.data(), alike.size()}, inputs.data(),
                    inputs.size(), &outputs));
  return outputs;
}

double WorstError(const Outputs& outputs, const Outputs& expected) {
  double worst = 0;
  for (size_t i = 0; i < outputs.size(); ++i) {
    worst = std::max(worst, MeasureError(outputs[i], expected[i]).relative);
  }
  return worst;
}

void Assign(const Program& program, const std::string& name,
            const AnyTensor& value) {
  OrThrow(program.ReplaceWeights({{name, value.view()}}, WeightMatch::kAssign));
}

std::string Percent(double share) {
  return std::format("{:.3g}%", 100 * share);
}

Program LoadReference(const Program& program, const CompareOptions& options) {
  if (QuantizationOf(program.description()) == Quantization::kNone) {
    throw UserError(Cat(options.program, " is not quantized"));
  }
  CallOptions load = options;
  load.program = options.reference;
  Program reference = LoadProgram(load);
  if (QuantizationOf(reference.description()) != Quantization::kNone ||
      reference.description().graph_hash != program.description().graph_hash) {
    throw UserError(Cat(options.reference, " is not the model of ",
                        options.program, " built without quantize"));
  }
  return reference;
}

std::vector<std::string> QuantizedNames(const Program& program) {
  std::vector<std::string> names;
  for (const format::Weight& weight : program.description().weights) {
    if (weight.quantization != Quantization::kNone) {
      names.push_back(weight.names.at(0));
    }
  }
  return names;
}

void PrintOutputs(const Outputs& outputs, const Outputs& expected) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const OutputError error = MeasureError(outputs[i], expected[i]);
    Print(Cat(
        "  output_", i, ": ",
        error.counts_elements
            ? Percent(error.relative) + " of the elements differ"
            : std::format("error {}, at most {:.3g}, cosine {:.6f}",
                          Percent(error.relative), error.largest, error.cosine),
        "\n"));
  }
}

}  // namespace

void Compare(const CompareOptions& options) {
  const Program program = LoadProgram(options);
  const Program reference = LoadReference(program, options);
  const Outputs expected = CallAfresh(reference, options);
  const Outputs outputs = CallAfresh(program, options);
  const Quantization form = QuantizationOf(program.description());
  Print(Cat(NameOf(form), " against the unquantized model:\n"));
  PrintOutputs(outputs, expected);

  const std::vector<std::string> names = QuantizedNames(program);
  std::vector<std::pair<double, std::string>> errors;
  for (const std::string& name : names) {
    const AnyTensor original = OrThrow(reference.ReadWeight(name));
    Assign(reference, name, OrThrow(program.ReadWeight(name)));
    errors.emplace_back(WorstError(CallAfresh(reference, options), expected),
                        name);
    Assign(reference, name, original);
  }
  std::ranges::sort(errors, std::greater());
  errors.resize(std::min<size_t>(errors.size(), options.top));
  Print(Cat("The error with one weight quantized, for the worst ",
            errors.size(), " of ", names.size(), ":\n"));
  for (const auto& [error, name] : errors) {
    Print(
        std::format("  {:>9}  {}\n", Percent(error), inspect::Printable(name)));
  }
  if (form != Quantization::kInt8Dynamic) return;
  for (const std::string& name : names) {
    Assign(reference, name, OrThrow(program.ReadWeight(name)));
  }
  Print(Cat("The error of rounding activations alone: ",
            Percent(WorstError(outputs, CallAfresh(reference, options))),
            "\n"));
}

}  // namespace ingot::cli
