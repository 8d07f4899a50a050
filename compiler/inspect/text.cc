#include "compiler/inspect/text.h"

#include <algorithm>
#include <cmath>

#include "compiler/base/text.h"
#include "compiler/inspect/formatting.h"
#include "compiler/ir/printer.h"
#include "runtime/format/operator_text.h"
#include "runtime/format/quantization.h"
#include "runtime/shape.h"

namespace ingot::inspect {
namespace {

using Row = std::vector<std::string>;

// Lines up the columns. Only the last cell of a row may be any width.
std::string Table(std::string_view title, std::vector<Row> rows) {
  if (rows.empty()) return "";
  std::vector<size_t> widths;
  for (Row& row : rows) {
    while (!row.empty() && row.back().empty()) row.pop_back();
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) {
      row[i] = Printable(row[i]);
      if (i + 1 < row.size()) widths[i] = std::max(widths[i], row[i].size());
    }
  }
  std::string text = Cat("\n", Printable(title), "\n");
  for (Row& row : rows) {
    for (size_t i = 0; i + 1 < row.size(); ++i) row[i].resize(widths[i], ' ');
    text += Cat("  ", Join(row, "  "), "\n");
  }
  return text;
}

std::string CountedTable(std::string_view title, std::vector<Row> rows) {
  const std::string counted = Cat(title, " (", rows.size(), ")");
  return Table(counted, std::move(rows));
}

void AddScratch(const Summary& summary, const Call& call, const char* title,
                std::vector<Row>& rows) {
  std::vector<Dims> ends = {call.Smallest(summary.dims),
                            call.Largest(summary.dims)};
  if (ends[0] == ends[1]) ends.pop_back();
  std::vector<std::string> parts;
  for (const Dims& sizes : ends) {
    const auto bytes = call.ScratchBytes(sizes, summary.threads);
    parts.push_back(Cat(bytes ? FormatBytes(*bytes) : "too much to count",
                        sizes.empty() ? "" : " at ", ToString(sizes)));
  }
  const char* more = call.has_late_sizes ? ", and more by tensor values" : "";
  rows.push_back({title, Join(parts, ", to ") + more});
}

std::string EntriesText(const Summary& summary) {
  const std::vector<format::Entry>& entries =
      summary.file.description().entries;
  std::string text = Cat("\nEntries (", entries.size(), ")");
  for (size_t i = 0; i < entries.size(); ++i) {
    for (size_t j = 0; j < entries[i].variants.size(); ++j) {
      const format::Variant& variant = entries[i].variants[j];
      std::vector<Row> rows;
      if (entries[i].variants.size() > 1) rows.push_back({"  variant", Cat(j)});
      for (const format::Port& port : variant.inputs) {
        rows.push_back({"  input", Cat(port.name, ": ", TypeOf(port))});
      }
      for (size_t k = 0;
           k < variant.outputs.size() - variant.written_inputs.size(); ++k) {
        rows.push_back(
            {"  output", Cat("output_", k, ": ", TypeOf(variant.outputs[k]))});
      }
      for (const int32_t input : variant.written_inputs) {
        rows.push_back({"  writes", variant.inputs[input].name});
      }
      for (const std::string& guard : variant.guard_texts) {
        rows.push_back({"  guard", guard});
      }
      if (const Analysis* analysis = summary.analysis) {
        AddScratch(summary, analysis->cpu.calls[i][j], "  scratch", rows);
        if (!analysis->cuda.calls.empty()) {
          AddScratch(summary, analysis->cuda.calls[i][j], "  on CUDA", rows);
        }
      }
      text += rows.empty() ? Cat("\n  ", Printable(variant.signature), "\n")
                           : Table("  " + variant.signature, rows);
    }
  }
  return text;
}

std::string MemoryText(const Summary& summary) {
  const format::Description& description = summary.file.description();
  std::vector<Row> rows = {
      {"weights", FormatBytes(TotalBytes(description.weights))},
      {"state of each instance", FormatBytes(TotalBytes(description.states))}};
  if (const auto form = NameOf(QuantizationOf(description)); !form.empty()) {
    rows[0][1] += Cat(", quantized to ", form);
  }
  if (summary.analysis != nullptr) {
    rows.push_back(
        {"derived from weights", FormatBytes(summary.analysis->derived_bytes)});
  }
  return Table("Memory", rows);
}

std::string TreeLine(const Model& model, int module, int depth) {
  const Module& named = model.modules[module];
  return Cat(std::string(static_cast<size_t>(depth) * 2, ' '), named.name,
             module == kRoot ? "" : ": ", named.class_name);
}

std::string ModulesText(const Summary& summary) {
  if (summary.model == nullptr) return "";
  const std::vector<int64_t> counts = ParameterCounts(summary);
  std::vector<Row> rows;
  for (const auto& [module, depth] : TreeOrder(*summary.model)) {
    rows.push_back(
        {TreeLine(*summary.model, module, depth),
         counts[module] == 0 ? "" : Cat(counts[module], " parameters")});
  }
  return CountedTable("Modules", rows);
}

std::string WeightsText(std::string_view title,
                        const std::vector<format::Weight>& weights) {
  std::vector<Row> rows;
  rows.reserve(weights.size());
  for (const format::Weight& weight : weights) {
    const bool is_plain = weight.layout == format::Layout::kRowMajor;
    rows.push_back(
        {std::string(KindName(weight.kind)),
         Cat(Join(weight.names, " = "), weight.names.empty() ? "" : ": ",
             TypeText(weight.dtype, weight.shape),
             is_plain ? "" : ", in panels",
             weight.quantization == format::Quantization::kNone ? "" : " of ",
             NameOf(weight.quantization))});
  }
  return CountedTable(title, rows);
}

template <typename Kernel>
std::string KernelsText(std::string_view title,
                        const std::vector<Kernel>& kernels) {
  std::vector<Row> rows;
  rows.reserve(kernels.size());
  for (const Kernel& kernel : kernels) {
    rows.push_back({Cat(rows.size(), "_", kernel.name)});
  }
  return CountedTable(title, rows);
}

std::string FunctionTitle(const Model& model, const Outline& outline,
                          int function) {
  for (const graph::Entry& entry : model.graph.entries) {
    for (const graph::Variant& variant : entry.variants) {
      if (outline.entry_functions.at(variant.function) == function) {
        return variant.signature;
      }
    }
  }
  constexpr size_t kMostNames = 4;
  const std::set<int>& users = outline.users[function];
  std::vector<std::string> names = TitlesOf(model, users);
  if (names.size() > kMostNames) {
    names.resize(kMostNames);
    names.back() = Cat("and ", users.size() - kMostNames + 1, " more");
  }
  return Cat(model.modules[*users.begin()].class_name, ", for ", Join(names));
}

}  // namespace

std::string SummaryText(const Summary& summary) {
  const format::Description& description = summary.file.description();
  std::vector<std::string> sizes;
  for (const format::Section& section : summary.file.sections()) {
    sizes.push_back(Cat(Printable(section.tag), " ", section.size));
  }
  std::vector<Row> operators;
  for (const std::string& name : format::CalledOperators(description)) {
    operators.push_back({name});
  }
  return Cat("graph hash  ", description.graph_hash, "\nguard hash  ",
             description.guard_hash, "\ntargets     ",
             Join(Targets(summary.file.metadata())), "\nbytes       ",
             Join(sizes), "\n", EntriesText(summary), MemoryText(summary),
             ModulesText(summary), WeightsText("Weights", description.weights),
             WeightsText("State", description.states),
             KernelsText("CPU kernels", description.cpu_kernels),
             KernelsText("CUDA kernels", description.cuda_kernels),
             CountedTable("LibTorch operators", operators));
}

std::string GraphText(const Model& model, Form form) {
  const Outline outline = MakeOutline(model, form);
  std::string text;
  const auto declare = [&](const char* kind, const ir::Type& type, size_t i,
                           const graph::Tensor& tensor) {
    text += Cat(kind, " ", ir::ToString(type), "  # ", i,
                tensor.names.empty() ? "" : ": ",
                Printable(Join(tensor.names, " = ")), "\n");
  };
  for (size_t i = 0; i < model.graph.weights.size(); ++i) {
    declare("weight", outline.module.weights[i].type, i,
            model.graph.weights[i]);
  }
  for (size_t i = 0; i < model.graph.states.size(); ++i) {
    declare("state", outline.module.states[i], i, model.graph.states[i]);
  }
  for (int i = 0; i < std::ssize(outline.module.functions); ++i) {
    text += Cat(
        "\n# ", i, ": ", Printable(FunctionTitle(model, outline, i)), "\n",
        ir::ToString(ir::Module{.functions = {outline.module.functions[i]}}));
  }
  return text;
}

std::string StepsText(const Summary& summary, Device device) {
  const Model& model = *summary.model;
  const auto& calls = summary.analysis->on(device).calls;
  std::string text;
  for (size_t i = 0; i < calls.size(); ++i) {
    for (size_t j = 0; j < calls[i].size(); ++j) {
      std::vector<Row> rows;
      for (const Step& step : calls[i][j].steps) {
        rows.push_back({step.name, Join(TitlesOf(model, step.modules)),
                        Join(PlacesOf(model, step))});
      }
      text += Table(summary.file.description().entries[i].variants[j].signature,
                    rows);
    }
  }
  return text;
}

namespace {

std::string ShareOfLimit(const Time& time) {
  if (time.LeastSeconds() == 0) return "";
  return Cat(
      FormatPercent(time.LeastSeconds(), time.seconds), " of ",
      time.arithmetic_seconds > time.memory_seconds ? "arithmetic" : "memory");
}

std::string LimitsLine(const std::optional<MachineLimits>& limits) {
  if (!limits) return "";
  const auto billions = [](double rate) { return std::llround(rate * 1e-9); };
  return Cat("These threads reach at most ",
             billions(limits->operations_per_second), " GFLOP/s, and ",
             billions(limits->bytes_per_second), " GB/s from memory\n");
}

}  // namespace

std::string ProfileText(const Summary& summary, const Profile& profile) {
  const double total = profile.StepSeconds();
  std::vector<Row> kernels;
  for (const auto& [name, time] : KernelTimes(profile)) {
    kernels.push_back({FormatSeconds(time.seconds),
                       FormatPercent(time.seconds, total), Cat(time.runs, "x"),
                       ShareOfLimit(time), name});
  }
  std::vector<Row> modules;
  const std::vector<double> seconds = ModuleSeconds(*summary.model, profile);
  for (const auto& [module, depth] : TreeOrder(*summary.model)) {
    if (seconds[module] == 0) continue;
    modules.push_back({FormatSeconds(seconds[module]),
                       FormatPercent(seconds[module], total),
                       TreeLine(*summary.model, module, depth)});
  }
  const format::Entry& entry =
      summary.file.description().entries[profile.entry];
  return Cat(Printable(entry.variants[profile.variant].signature),
             summary.dims.empty() ? "" : " at ", ToString(summary.dims),
             ", on ", profile.device, ", threads ", summary.threads, "\n",
             FormatSeconds(profile.whole.seconds), " a call, the median of ",
             profile.whole.runs, "; profiled, its steps take ",
             FormatSeconds(total), "\n", LimitsLine(profile.limits),
             Table("Kernels", kernels), Table("Modules", modules));
}

}  // namespace ingot::inspect
