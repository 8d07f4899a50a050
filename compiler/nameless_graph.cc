#include "compiler/nameless_graph.h"

#include <functional>
#include <utility>

#include "compiler/base/text.h"
#include "compiler/plan/assembler.h"
#include "nlohmann/json.hpp"

namespace ingot {
namespace {

using Json = nlohmann::ordered_json;

// A placeholder is a number between two of these. None of the compiler's own
// texts has one.
constexpr char kMark = '\x01';
// The one member of a `structure` that the compiler reads. It has no names.
constexpr std::string_view kAssumptions = "assumes";

class Remover {
 public:
  NamelessGraph Run(Json graph) && {
    graph.erase("modules");
    graph.erase("loading");
    for (const char* list : {"weights", "states"}) {
      if (!graph.contains(list)) continue;
      for (Json& tensor : graph[list]) HideTensor(tensor);
    }
    for (Json& entry : graph["entries"]) {
      entry["name"] = EntryName(entry["name"]);
      for (Json& variant : entry["variants"]) HideVariant(variant);
    }
    return {graph.dump(), std::move(names_)};
  }

 private:
  std::string Placeholder(std::string name) {
    names_.push_back(std::move(name));
    return Cat(kMark, names_.size() - 1, kMark);
  }

  void Hide(Json& text) { text = Placeholder(text); }

  // A backward pass names a weight by its first name.
  void HideTensor(Json& tensor) {
    tensor["kind"] = "";
    Json& names = tensor["names"];
    names =
        names.empty() ? Json::array() : Json::array({Placeholder(names[0])});
  }

  // The dots stay, since a backward pass is named after the entry's module.
  std::string EntryName(const std::string& name) {
    const size_t dot = name.rfind('.');
    const std::string stem = Placeholder(name.substr(0, dot));
    if (dot == std::string::npos) return stem;
    return Cat(stem, ".", Placeholder(name.substr(dot + 1)));
  }

  void HideVariant(Json& variant) {
    variant.erase("module_calls");
    variant.erase("implied_dims");
    variant["signature"] = Placeholder(variant.value("signature", ""));
    for (Json& input : variant["inputs"]) Hide(input["name"]);
    if (variant.contains("dims")) {
      for (Json& dim : variant["dims"]) Hide(dim);
    }
    if (variant.contains("guards")) {
      for (Json& guard : variant["guards"]) Hide(guard["text"]);
    }
    if (!variant.contains("structure")) return;
    for (const auto& [key, value] : variant["structure"].items()) {
      if (key != kAssumptions) value = Placeholder(value.dump());
    }
  }

  std::vector<std::string> names_;
};

std::string Substitute(const NamelessGraph& nameless, std::string_view text,
                       const std::function<std::string(std::string)>& spell) {
  std::string result;
  for (size_t open = 0; (open = text.find(kMark)) != std::string_view::npos;) {
    const size_t close = text.find(kMark, open + 1);
    const std::string number(text.substr(open + 1, close - open - 1));
    result +=
        Cat(text.substr(0, open), spell(nameless.names.at(std::stoul(number))));
    text.remove_prefix(close + 1);
  }
  return Cat(result, text);
}

void RestoreStrings(const NamelessGraph& nameless, Json& json) {
  if (json.is_string()) {
    json = WithNames(nameless, json.get<std::string>());
  } else if (json.is_structured()) {
    for (Json& item : json) RestoreStrings(nameless, item);
  }
}

// A member is the graph file's if it is a placeholder. The compiler made the
// others, around names.
std::string StructureWithNames(const NamelessGraph& nameless,
                               const std::string& text) {
  Json structure = Json::parse(text);
  for (const auto& [key, value] : structure.items()) {
    if (key == kAssumptions) continue;
    const bool is_the_files = value.is_string();
    RestoreStrings(nameless, value);
    if (is_the_files) value = Json::parse(value.get<std::string>());
  }
  return structure.dump();
}

void RestoreVariant(const NamelessGraph& nameless, format::Variant& variant) {
  const auto restore = [&](std::string& text) {
    text = WithNames(nameless, text);
  };
  restore(variant.signature);
  for (auto* ports : {&variant.inputs, &variant.outputs}) {
    for (format::Port& port : *ports) {
      restore(port.name);
      for (std::string& size : port.shape) restore(size);
    }
  }
  for (std::string& text : variant.guard_texts) restore(text);
  for (std::string& message : variant.guards.messages) {
    message = Substitute(nameless, message, plan::Verbatim);
  }
  variant.structure = StructureWithNames(nameless, variant.structure);
}

void RestoreTensors(const std::vector<graph::Tensor>& tensors,
                    std::vector<format::Weight>& described) {
  for (size_t i = 0; i < tensors.size(); ++i) {
    described.at(i).names = tensors[i].names;
    described.at(i).kind = tensors[i].kind;
  }
}

}  // namespace

NamelessGraph RemoveNames(std::string_view graph_file) {
  return Remover().Run(Json::parse(graph_file));
}

std::string WithNames(const NamelessGraph& nameless, std::string_view text) {
  return Substitute(nameless, text, std::identity());
}

void RestoreNames(const NamelessGraph& nameless, const graph::Graph& original,
                  format::Description& description) {
  RestoreTensors(original.weights, description.weights);
  RestoreTensors(original.states, description.states);
  description.loading = original.loading;
  for (format::Entry& entry : description.entries) {
    entry.name = WithNames(nameless, entry.name);
    for (format::Variant& variant : entry.variants) {
      RestoreVariant(nameless, variant);
    }
  }
}

}  // namespace ingot
