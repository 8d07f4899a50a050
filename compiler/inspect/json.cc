#include "compiler/inspect/json.h"

#include <algorithm>

#include "compiler/cpu/sources.h"
#include "compiler/cuda/part.h"
#include "compiler/inspect/text.h"
#include "nlohmann/json.hpp"
#include "runtime/format/operator_text.h"
#include "runtime/format/quantization.h"

namespace ingot::inspect {
namespace {

using Json = nlohmann::ordered_json;

std::string Dump(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

template <typename Items, typename Describe>
Json Each(const Items& items, Describe describe) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(describe(item));
  return list;
}

Json PortJson(const format::Port& port) {
  return {{"name", port.name},
          {"dtype", DTypeName(port.dtype)},
          {"shape", port.shape}};
}

Json WeightJson(const format::Weight& weight) {
  return {{"names", weight.names},
          {"kind", KindName(weight.kind)},
          {"dtype", DTypeName(weight.dtype)},
          {"shape", weight.shape},
          {"quantization", NameOf(weight.quantization)}};
}

Json StepJson(const Model& model, const Step& step) {
  const auto name_of = [&](int module) { return model.modules[module].name; };
  return {{"name", step.name},
          {"kernels", step.kernels},
          {"module", name_of(step.module)},
          {"modules", Each(step.modules, name_of)},
          {"lines", PlacesOf(model, step)}};
}

Json CallJson(const Summary& summary, const Call& call) {
  const auto scratch = [&](const Dims& sizes) -> Json {
    const auto bytes = call.ScratchBytes(sizes, summary.threads);
    return {{"dims", sizes}, {"bytes", bytes ? Json(*bytes) : Json()}};
  };
  return {{"least_scratch", scratch(call.Smallest(summary.dims))},
          {"most_scratch", scratch(call.Largest(summary.dims))},
          {"steps", Each(call.steps, [&](const Step& step) {
             return StepJson(*summary.model, step);
           })}};
}

Json EntriesJson(const Summary& summary) {
  Json entries = Json::array();
  for (const format::Entry& entry : summary.file.description().entries) {
    Json variants = Json::array();
    for (const format::Variant& variant : entry.variants) {
      Json json = {{"signature", variant.signature},
                   {"inputs", Each(variant.inputs, PortJson)},
                   {"outputs", Each(variant.outputs, PortJson)},
                   {"written_inputs", variant.written_inputs},
                   {"guards", variant.guard_texts}};
      const auto add = [&](const char* key, const DeviceAnalysis& device) {
        if (device.calls.empty()) return;
        json[key] =
            CallJson(summary, device.calls[entries.size()][variants.size()]);
      };
      if (summary.analysis != nullptr) {
        add("cpu", summary.analysis->cpu);
        add("cuda", summary.analysis->cuda);
      }
      variants.push_back(std::move(json));
    }
    entries.push_back({{"name", entry.name}, {"variants", variants}});
  }
  return entries;
}

Json ModulesJson(const Summary& summary) {
  const std::vector<int64_t> counts = ParameterCounts(summary);
  Json modules = Json::array();
  for (const Module& module : summary.model->modules) {
    modules.push_back({{"name", module.name},
                       {"class", module.class_name},
                       {"parameters", counts[modules.size()]}});
  }
  return modules;
}

Json KernelsJson(const DeviceAnalysis& device, const std::string& prelude) {
  return {{"prelude", prelude},
          {"kernels", Each(device.kernels, [](const codegen::KernelSource& k) {
             return Json{{"name", k.name}, {"source", k.source}};
           })}};
}

// A span for each module, from the first to the last of a run of its steps.
class Trace {
 public:
  explicit Trace(const Model& model) : model_(model) {}

  void Add(const Step& step, const Event& event) {
    std::vector<int> chain = {step.module};
    while (chain.back() != kRoot) {
      chain.push_back(model_.modules[chain.back()].parent);
    }
    std::ranges::reverse(chain);
    const auto shared = static_cast<size_t>(
        std::ranges::mismatch(open_, chain).in1 - open_.begin());
    CloseTo(shared);
    for (size_t i = shared; i < chain.size(); ++i) {
      open_.push_back(chain[i]);
      Mark("B", event.start, "module", model_.Title(chain[i]));
    }
    Mark("B", event.start, "kernel", step.name);
    events_.back()["args"] = StepJson(model_, step);
    end_ = event.end;
    Mark("E", end_, "kernel", step.name);
  }

  Json Finish() && {
    CloseTo(0);
    return {{"displayTimeUnit", "ns"}, {"traceEvents", std::move(events_)}};
  }

 private:
  void Mark(const char* phase, double seconds, const char* category,
            const std::string& name) {
    events_.push_back({{"name", name},
                       {"cat", category},
                       {"ph", phase},
                       {"ts", seconds * 1e6},
                       {"pid", 1},
                       {"tid", 1}});
  }

  void CloseTo(size_t depth) {
    for (; open_.size() > depth; open_.pop_back()) {
      Mark("E", end_, "module", model_.Title(open_.back()));
    }
  }

  const Model& model_;
  Json events_ = Json::array();
  std::vector<int> open_;
  double end_ = 0;
};

}  // namespace

std::string SummaryJson(const Summary& summary) {
  const format::Description& description = summary.file.description();
  Json json = {{"graph_hash", description.graph_hash},
               {"guard_hash", description.guard_hash},
               {"targets", Targets(summary.file.metadata())},
               {"entries", EntriesJson(summary)},
               {"weights", Each(description.weights, WeightJson)},
               {"state", Each(description.states, WeightJson)},
               {"fallback_ops", format::CalledOperators(description)},
               {"weight_bytes", TotalBytes(description.weights)},
               {"state_bytes", TotalBytes(description.states)}};
  if (summary.model != nullptr) {
    json["modules"] = ModulesJson(summary);
    json["graph"] = GraphText(*summary.model, Form::kByModule);
  }
  if (const Analysis* analysis = summary.analysis) {
    json["derived_bytes"] = analysis->derived_bytes;
    json["cpu"] = KernelsJson(analysis->cpu, cpu::Prelude());
    if (!analysis->cuda.calls.empty()) {
      json["cuda"] = KernelsJson(analysis->cuda, cuda::Prelude());
    }
  }
  return Dump(json, 1);
}

std::string ProfileJson(const Summary& summary, const Profile& profile) {
  const Model& model = *summary.model;
  Json steps = Json::array();
  for (const Step& step : profile.call->steps) {
    const Time& time = profile.steps[steps.size()];
    steps.push_back(StepJson(model, step));
    steps.back()["seconds"] = time.seconds;
    steps.back()["runs"] = time.runs;
  }
  Json modules = Json::array();
  for (const double seconds : ModuleSeconds(model, profile)) {
    modules.push_back(
        {{"name", model.modules[modules.size()].name}, {"seconds", seconds}});
  }
  Json limits;
  if (profile.limits) {
    limits = {{"operations_per_second", profile.limits->operations_per_second},
              {"bytes_per_second", profile.limits->bytes_per_second}};
  }
  const auto kernel_json = [](const std::pair<std::string, Time>& row) -> Json {
    return {{"name", row.first},
            {"seconds", row.second.seconds},
            {"runs", row.second.runs},
            {"arithmetic_seconds", row.second.arithmetic_seconds},
            {"memory_seconds", row.second.memory_seconds}};
  };
  return Dump(
      {{"entry", summary.file.description().entries[profile.entry].name},
       {"variant", profile.variant},
       {"dims", summary.dims},
       {"device", profile.device},
       {"threads", summary.threads},
       {"calls", profile.whole.runs},
       {"seconds", profile.whole.seconds},
       {"limits", limits},
       {"kernels", Each(KernelTimes(profile), kernel_json)},
       {"modules", modules},
       {"steps", steps}},
      1);
}

std::string TraceJson(const Summary& summary, const Profile& profile) {
  Trace trace(*summary.model);
  for (const Event& event : profile.events) {
    trace.Add(profile.call->steps[event.step], event);
  }
  return Dump(std::move(trace).Finish(), -1);
}

}  // namespace ingot::inspect
