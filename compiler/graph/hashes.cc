#include "compiler/graph/hashes.h"

#include <set>

#include "cache/key.h"
#include "compiler/base/text.h"
#include "compiler/ir/printer.h"

namespace ingot::graph {

std::string GraphHash(const Graph& graph) {
  cache::KeyBuilder hash;
  hash.Add("ir", ir::ToString(graph.module, {.ranges = false}));
  for (const Tensor& weight : graph.weights) hash.Add("weight", weight.digest);
  for (const Tensor& state : graph.states) hash.Add("state", state.digest);
  for (size_t i = 0; i < graph.weights.size(); ++i) {
    if (graph.module.weights[i].trainable) hash.Add("trainable", Cat(i));
  }
  for (const Entry& entry : graph.entries) {
    hash.Add("entry", entry.differentiate ? "differentiate" : "");
    for (const Variant& variant : entry.variants) {
      hash.Add("function", Cat(variant.function));
      for (const int32_t input : variant.written_inputs) {
        hash.Add("writes", Cat(input));
      }
    }
  }
  return hash.Finish().Hex();
}

std::string GuardHash(const Graph& graph) {
  cache::KeyBuilder hash;
  for (const Entry& entry : graph.entries) {
    hash.Add("entry", "");
    for (const Variant& variant : entry.variants) {
      const ir::Function& function = graph.module.functions[variant.function];
      hash.Add("variant", "");
      for (const ir::Size& symbol : function.symbols) {
        const ir::Interval range = ir::RangeOf(symbol);
        hash.Add("range", Cat(range.low, "..", range.high));
      }
      for (size_t i = 0; i < variant.inputs.size(); ++i) {
        const Input& input = variant.inputs[i];
        hash.Add("input",
                 ir::ToString(function.types[function.body.parameters[i]]));
        if (input.dim) hash.Add("dim", Cat(*input.dim));
        if (input.equals) hash.Add("equals", Cat(*input.equals));
      }
      for (const int32_t input : variant.contiguous_inputs) {
        hash.Add("contiguous", Cat(input));
      }
      for (const auto& [a, b] : variant.distinct_inputs) {
        hash.Add("distinct", Cat(a, ",", b));
      }
      std::set<std::string> conditions;
      for (const Guard& guard : variant.guards) {
        if (guard.holds != 1) conditions.insert(ir::ToString(guard.holds));
      }
      for (const std::string& condition : conditions) {
        hash.Add("holds", condition);
      }
    }
  }
  return hash.Finish().Hex();
}

}  // namespace ingot::graph
