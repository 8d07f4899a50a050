#include "compiler/autodiff/entries.h"

#include <algorithm>
#include <set>
#include <utility>

#include "compiler/autodiff/differentiate.h"
#include "compiler/base/error.h"
#include "compiler/base/text.h"
#include "compiler/ir/verifier.h"
#include "nlohmann/json.hpp"

namespace ingot::autodiff {
namespace {

using graph::Variant;
using Json = nlohmann::ordered_json;

class EntryWriter {
 public:
  explicit EntryWriter(graph::Graph& graph) : graph_(graph) {}

  std::vector<graph::Entry> Run(graph::Entry& entry) {
    const std::string stem = entry.name.substr(0, entry.name.rfind('.'));
    std::vector<Halves> all;
    bool has_both = false;
    for (const Variant& variant : entry.variants) {
      all.push_back(Differentiate(graph_.module.functions[variant.function],
                                  graph_.module.weights,
                                  variant.written_inputs));
      const std::vector<Source>& sources = all.back().sources;
      has_both |= !sources.empty() &&
                  sources.front().is_weight != sources.back().is_weight;
    }
    std::vector<graph::Entry> added = {{.name = stem + ".backward"}};
    if (has_both) added.push_back({.name = stem + ".backward_weights"});
    for (size_t i = 0; i < all.size(); ++i) {
      Variant& variant = entry.variants[i];
      added[0].variants.push_back(Backward(variant, all[i], added[0].name));
      if (has_both) {
        added[1].variants.push_back(
            Backward(variant, WithoutInputs(all[i]), added[1].name));
      }
      Json structure = Json::parse(variant.structure);
      structure["backward"] = Describe(all[i]);
      variant.structure = structure.dump();
      variant.gives_saved = all[i].saved;
      graph_.module.functions[variant.function] = std::move(all[i].forward);
    }
    return added;
  }

 private:
  static Halves WithoutInputs(Halves halves) {
    const auto inputs =
        std::ranges::count(halves.sources, false, &Source::is_weight);
    std::vector<ir::Value>& results = halves.backward.body.results;
    results.erase(results.begin(), results.begin() + inputs);
    halves.sources.erase(halves.sources.begin(),
                         halves.sources.begin() + inputs);
    return halves;
  }

  std::string WeightName(int number) const {
    const std::vector<std::string>& names = graph_.weights[number].names;
    if (names.empty()) {
      throw UserError("malformed graph file: a trainable weight has no name");
    }
    return names[0];
  }

  Variant Backward(const Variant& forward, const Halves& halves,
                   const std::string& name) {
    Variant variant{
        .function = static_cast<int>(graph_.module.functions.size()),
        .dims = forward.dims,
        .inputs = forward.inputs,
        .guards = forward.guards,
        .takes_saved = halves.saved};
    graph_.module.functions.push_back(halves.backward);
    for (const int output : halves.seeded) {
      variant.inputs.push_back({.name = Cat("grad_output_", output)});
    }
    variant.inputs.push_back({.name = "saved"});
    std::vector<std::string> names;
    for (const graph::Input& input : variant.inputs)
      names.push_back(input.name);
    variant.signature = Cat(name, "(", Join(names), ")");
    Json gradients = Json::array();
    for (const Source& source : halves.sources) {
      gradients.push_back(Json::array(
          {source.is_weight ? WeightName(source.number) : names[source.number],
           {{"tensor", gradients.size()}}}));
    }
    variant.structure =
        Json{{"arguments", Json::parse(forward.structure)["arguments"]},
             {"result", {{"dict", gradients}}},
             {"input_gradients",
              std::ranges::count(halves.sources, false, &Source::is_weight)}}
            .dump();
    return variant;
  }

  // What a caller's own autograd needs to know.
  Json Describe(const Halves& halves) const {
    std::set<ir::Value> read;
    ir::ForEachUse({.regions = {halves.backward.body}},
                   [&](ir::Value value) { read.insert(value); });
    Json reads = Json::array();
    const std::vector<ir::Value>& inputs = halves.forward.body.parameters;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const bool is_kept = inputs[i] == halves.backward.body.parameters[i];
      if (is_kept && read.contains(inputs[i])) reads.push_back(i);
    }
    for (const ir::Node& node : halves.backward.body.nodes) {
      if (node.op == ir::Op::kWeight &&
          !graph_.weights[node.Literal(0)].names.empty()) {
        reads.push_back(WeightName(node.Literal(0)));
      }
    }
    Json sources = Json::array();
    for (const Source& source : halves.sources) {
      const Json of = source.is_weight ? Json(WeightName(source.number))
                                       : Json(source.number);
      sources.push_back({{"of", of}, {"outputs", source.outputs}});
    }
    return {{"gradients", sources}, {"reads", reads}};
  }

  graph::Graph& graph_;
};

}  // namespace

void DifferentiateEntries(graph::Graph& graph) {
  std::vector<graph::Entry> entries;
  for (graph::Entry& entry : graph.entries) {
    std::vector<graph::Entry> added;
    if (entry.differentiate) added = EntryWriter(graph).Run(entry);
    entries.push_back(std::move(entry));
    std::ranges::move(added, std::back_inserter(entries));
  }
  graph.entries = std::move(entries);
  if (const auto violation = ir::FindViolation(graph.module)) {
    throw InternalError(Cat("after differentiation: ", *violation));
  }
}

}  // namespace ingot::autodiff
