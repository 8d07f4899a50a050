#include "tools/cli/report.h"

#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "compiler/base/environment.h"
#include "compiler/base/error.h"
#include "compiler/base/files.h"
#include "compiler/base/text.h"
#include "runtime/format/operator_text.h"
#include "runtime/format/quantization.h"
#include "tools/cli/graph_lines.h"

namespace ingot::cli {
namespace {

using Json = nlohmann::ordered_json;
using Lines = std::vector<std::string>;

Lines SplitLines(const std::string& text) {
  Lines lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

Lines Constants(const Json& graph) {
  Lines constants;
  for (const char* kind : {"weights", "states"}) {
    for (const Json& tensor : graph.value(kind, Json::array())) {
      if (!tensor.contains("digest")) continue;
      const Lines names = tensor.value("names", Lines());
      constants.push_back(Cat(names.empty() ? "a tensor" : names[0], " holds ",
                              tensor.value("digest", "")));
    }
  }
  return constants;
}

Lines Guards(const format::Description& description) {
  Lines guards;
  for (const format::Entry& entry : description.entries) {
    for (const format::Variant& variant : entry.variants) {
      guards.push_back(variant.signature);
      for (const std::string& text : variant.guard_texts) {
        guards.push_back(Cat(entry.name, ": ", text));
      }
    }
  }
  return guards;
}

Lines Flags(const CompileOptions& options) {
  std::set<std::string> flags;
  if (options.architecture != format::kX86) {
    flags.insert("--target " + options.architecture);
  }
  for (const std::string& variant : options.cpu_variants) {
    flags.insert("--cpu-variant " + variant);
  }
  for (const std::string& arch : options.cuda_archs) {
    flags.insert("--cuda-arch " + arch);
  }
  if (!options.quantize.form.empty()) {
    flags.insert("--quantize " + options.quantize.form);
  }
  for (const std::string& pattern : options.quantize.exempt) {
    flags.insert("--quantize-except " + pattern);
  }
  if (options.cuda_tf32) flags.insert("--cuda-tf32");
  if (options.cuda_blas) flags.insert("--cuda-blas");
  return {flags.begin(), flags.end()};
}

Lines Tools(const Json& source_map, const CompileOptions& options) {
  const auto lock = [](const char* variable) {
    return Join(SplitLines(FindEnvironment(variable).identity));
  };
  Lines tools = {"clang of lock " + lock("INGOT_CLANG_ENV")};
  if (!options.cuda_archs.empty()) {
    tools.push_back("NVRTC of lock " + lock("INGOT_CUDA_ENV"));
  }
  const Json of_capture = source_map.value("tools", Json::object());
  for (const auto& [name, version] : of_capture.items()) {
    tools.push_back(Cat(name, " ", version.get<std::string>()));
  }
  return tools;
}

Json Quantized(const format::Description& description) {
  Lines names;
  for (const format::Weight& weight : description.weights) {
    if (weight.quantization != format::Quantization::kNone) {
      names.insert(names.end(), weight.names.begin(), weight.names.end());
    }
  }
  if (names.empty()) return nullptr;
  return {{"form", NameOf(QuantizationOf(description))}, {"weights", names}};
}

Json Kernels(const std::vector<KernelKey>& kernels) {
  Json list = Json::array();
  for (const KernelKey& kernel : kernels) {
    list.push_back({{"name", kernel.name},
                    {"target", kernel.target},
                    {"key", kernel.key}});
  }
  return list;
}

}  // namespace

std::string FormatReport(std::string_view graph_file,
                         std::string_view source_map, std::string_view verdict,
                         const CompileOptions& options,
                         const Compiled& compiled) {
  const Json graph = Json::parse(graph_file);
  const Json positions = Json::parse(source_map);
  Json report = {
      {"graph_hash", compiled.description.graph_hash},
      {"guard_hash", compiled.description.guard_hash},
      {"fallback_ops", format::CalledOperators(compiled.description)},
      {"quantize", Quantized(compiled.description)},
      {"verified", Json::parse(verdict)}};
  if (!options.keys_only) {
    report["program_hit"] = compiled.program_hit;
    report["kernels"] = {{"total", compiled.counts.total},
                         {"compiled", compiled.counts.compiled},
                         {"local_hits", compiled.counts.local_hits},
                         {"remote_hits", compiled.counts.remote_hits}};
  }
  const GraphLines nodes = ListGraph(graph_file, source_map);
  report["provenance"] = {{"tools", Tools(positions, options)},
                          {"flags", Flags(options)},
                          {"guards", Guards(compiled.description)},
                          {"constants", Constants(graph)},
                          {"kernels", Kernels(compiled.kernels)},
                          {"graph", nodes.lines},
                          {"places", nodes.places}};
  return report.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

Provenance ReadProvenance(const std::string& path) try {
  const Json report = Json::parse(ReadFile(path));
  const Json& lists = report.at("provenance");
  const auto list = [&](const char* name) {
    return lists.at(name).get<Lines>();
  };
  Provenance provenance{.graph = list("graph"),
                        .places = list("places"),
                        .constants = list("constants"),
                        .guards = list("guards"),
                        .flags = list("flags"),
                        .tools = list("tools")};
  provenance.places.resize(provenance.graph.size());
  for (const Json& kernel : lists.at("kernels")) {
    provenance.kernels.push_back(
        {kernel.at("name"), kernel.at("target"), kernel.at("key")});
  }
  return provenance;
} catch (const Json::exception&) {
  throw UserError(
      Cat(path,
          " is not a build's report; write one with `ingot build "
          "--report FILE`, or build the target <name>.report.json"));
}

}  // namespace ingot::cli
