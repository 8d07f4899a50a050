#include "compiler/graph/graph.h"

#include <algorithm>
#include <iterator>

#include "compiler/base/error.h"
#include "compiler/base/text.h"
#include "compiler/ir/parser.h"
#include "compiler/ir/verifier.h"
#include "nlohmann/json.hpp"

namespace ingot::graph {
namespace {

// Keeps the order of keys in `structure`.
using Json = nlohmann::ordered_json;
using Names = std::vector<std::string>;

void Expect(bool holds, std::string_view problem) {
  if (!holds) throw UserError(Cat("malformed graph file: ", problem));
}

std::vector<Tensor> ReadTensors(const Json& list) {
  std::vector<Tensor> tensors;
  for (const Json& item : list) {
    Tensor tensor{.names = item.value("names", Names{}),
                  .digest = item.value("digest", "")};
    if (item.at("kind") == "buffer") tensor.kind = format::WeightKind::kBuffer;
    if (item.at("kind") == "constant")
      tensor.kind = format::WeightKind::kConstant;
    tensors.push_back(std::move(tensor));
  }
  return tensors;
}

format::Loading ReadLoading(const Json& json) {
  format::Loading loading{.hook = json.value("hook", ""),
                          .hook_computes = json.value("hook_computes", false),
                          .ignored = json.value("ignored", Names{})};
  const Json saved_names = json.value("saved_names", Json::object());
  for (const auto& [saved, own] : saved_names.items()) {
    loading.saved_names.push_back(saved);
    loading.saved_names.push_back(own);
  }
  return loading;
}

Input ReadInput(const Json& json, const ir::Function& function,
                const ir::Type& type) {
  Input input{.name = json.at("name")};
  if (json.contains("dim")) {
    input.dim = json["dim"];
    Expect(*input.dim >= 0 && *input.dim < std::ssize(function.symbols),
           "an input names no symbol");
  }
  if (json.contains("equals")) {
    const Json& value = json["equals"];
    input.equals =
        value.is_boolean() ? value.get<bool>() : value.get<int64_t>();
  }
  const bool is_integer =
      type.dtype == DType::kI64 || type.dtype == DType::kBool;
  Expect((!input.dim && !input.equals) || (is_integer && type.rank() == 0),
         "only an i64[] or a bool[] has a guarded value");
  return input;
}

Variant ReadVariant(const Json& json, ir::Module& module) {
  Variant variant{
      .function = json.at("function"),
      .signature = json.value("signature", ""),
      .dims = json.value("dims", Names{}),
      .written_inputs = json.value("written_inputs", std::vector<int32_t>{}),
      .structure = json.value("structure", Json::object()).dump()};
  Expect(
      variant.function >= 0 && variant.function < std::ssize(module.functions),
      "an entry names no function");
  ir::Function& function = module.functions[variant.function];
  function.is_entry = true;
  const std::vector<ir::Value>& parameters = function.body.parameters;
  Expect(variant.dims.size() == function.symbols.size() &&
             json.at("inputs").size() == parameters.size() &&
             variant.written_inputs.size() <= function.body.results.size(),
         "an entry does not match its function");
  for (const Json& input : json["inputs"]) {
    variant.inputs.push_back(ReadInput(
        input, function, function.types[parameters[variant.inputs.size()]]));
  }
  const Json assumes =
      json.value("structure", Json::object()).value("assumes", Json::object());
  assumes.value("contiguous", Json::array()).get_to(variant.contiguous_inputs);
  assumes.value("distinct", Json::array()).get_to(variant.distinct_inputs);
  std::vector<int32_t> named = variant.written_inputs;
  std::ranges::copy(variant.contiguous_inputs, std::back_inserter(named));
  for (const auto& pair : variant.distinct_inputs) {
    std::ranges::copy(pair, std::back_inserter(named));
  }
  for (const int32_t input : named) {
    Expect(input >= 0 && input < std::ssize(parameters), "no such input");
  }
  const Json implied = json.value("implied_dims", Json::object());
  for (const auto& [name, size] : implied.items()) {
    variant.implied_dims[name] =
        ir::ParseSize(size.get<std::string>(), function.symbols);
  }
  for (const Json& guard : json.value("guards", Json::array())) {
    variant.guards.push_back(
        {ir::ParseSize(guard.at("holds").get<std::string>(), function.symbols),
         guard.at("text")});
  }
  return variant;
}

bool IsFixed(const ir::Type& type) {
  return std::ranges::all_of(type.shape, [](const ir::Size& size) {
    return size.is_constant() && size.constant() >= 0;
  });
}

Graph Read(const Json& json) {
  Graph graph{.module = ir::ParseModule(json.at("ir").get<std::string>()),
              .weights = ReadTensors(json.value("weights", Json::array())),
              .states = ReadTensors(json.value("states", Json::array())),
              .loading = ReadLoading(json.value("loading", Json::object()))};
  ir::Module& module = graph.module;
  Expect(graph.weights.size() == module.weights.size() &&
             graph.states.size() == module.states.size(),
         "the tensors do not match the IR's");
  Expect(std::ranges::all_of(module.weights, IsFixed, &ir::Weight::type) &&
             std::ranges::all_of(module.states, IsFixed),
         "a tensor's size is negative");
  if (const auto violation = ir::FindViolation(module))
    Expect(false, *violation);
  for (size_t i = 0; i < graph.weights.size(); ++i) {
    module.weights[i].trainable = json["weights"][i].value("trainable", false);
  }
  for (ir::Function& function : module.functions) function.is_entry = false;
  for (const Json& item : json.at("entries")) {
    Entry& entry = graph.entries.emplace_back(
        Entry{.name = item.at("name"),
              .differentiate = item.value("differentiate", false)});
    for (const Json& variant : item.at("variants")) {
      entry.variants.push_back(ReadVariant(variant, module));
    }
  }
  return graph;
}

}  // namespace

Graph ReadGraph(std::string_view json) {
  try {
    return Read(Json::parse(json));
  } catch (const Json::exception& error) {
    throw UserError(Cat("malformed graph file: ", error.what()));
  }
}

}  // namespace ingot::graph
