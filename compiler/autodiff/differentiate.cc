#include "compiler/autodiff/differentiate.h"

#include <algorithm>
#include <map>
#include <utility>

#include "compiler/autodiff/reverse.h"
#include "compiler/autodiff/saved_tensor.h"
#include "compiler/autodiff/saving.h"
#include "compiler/base/error.h"

namespace ingot::autodiff {
namespace {

using ir::Value;

class Differentiator {
 public:
  Differentiator(ir::Function function, const std::vector<int32_t>& written)
      : function_(std::move(function)) {
    function_.trains = true;
    const ir::Region& body = function_.body;
    outputs_.assign(body.results.begin(),
                    body.results.end() - std::ssize(written));
    for (int i = 0; i < std::ssize(body.parameters); ++i) {
      if (std::ranges::count(written, i) > 0) continue;
      unwritten_.push_back(body.parameters[i]);
      Consider({.number = i}, body.parameters[i]);
    }
  }

  Halves Run(const std::vector<ir::Weight>& weights) {
    ConsiderWeights(weights);
    const Dependencies dependencies(function_);
    KeepReachedSources(dependencies);
    const Activity active(dependencies, source_values_, outputs_);
    ir::Region backward = Reverse(active);
    const std::vector<Value> saved =
        ChooseSaved(function_, function_.body, unwritten_, backward);
    for (const Value value : saved) halves_.saved.push_back(TypeOf(value));
    backward.parameters.push_back(
        function_.NewValue(SavedTensorType(halves_.saved)));
    backward.parameters.insert(backward.parameters.end(), saved.begin(),
                               saved.end());
    std::vector<Value>& results = function_.body.results;
    results.insert(results.end(), saved.begin(), saved.end());
    halves_.forward = function_;
    function_.body = std::move(backward);
    halves_.backward = std::move(function_);
    return std::move(halves_);
  }

 private:
  ir::Type TypeOf(Value value) const { return function_.types[value]; }

  void Consider(Source source, Value value) {
    if (IsFloat(TypeOf(value)))
      candidates_.emplace_back(std::move(source), value);
  }

  void ConsiderWeights(const std::vector<ir::Weight>& weights) {
    std::map<int, Value> leaves;
    ir::ForEachRegion(function_.body, [&](const ir::Region& region) {
      for (const ir::Node& node : region.nodes) {
        if (node.op != ir::Op::kWeight || !weights[node.Literal(0)].trainable) {
          continue;
        }
        if (&region != &function_.body) {
          throw UserError("malformed graph file: a region declares a weight");
        }
        leaves[node.Literal(0)] = node.result();
      }
    });
    for (const auto& [number, value] : leaves) {
      Consider({.is_weight = true, .number = number}, value);
    }
  }

  void KeepReachedSources(const Dependencies& dependencies) {
    for (int i = 0; i < std::ssize(outputs_); ++i) {
      const std::vector<bool> reached = dependencies.Above({outputs_[i]});
      for (auto& [source, value] : candidates_) {
        if (reached[value]) source.outputs.push_back(i);
      }
    }
    for (const auto& [source, value] : candidates_) {
      if (source.outputs.empty()) continue;
      halves_.sources.push_back(source);
      source_values_.push_back(value);
    }
  }

  ir::Region Reverse(const Activity& active) {
    ir::Region backward;
    // By then a written input has changed, so it is saved if it is needed.
    for (const Value input : function_.body.parameters) {
      const bool is_kept = std::ranges::count(unwritten_, input) > 0;
      backward.parameters.push_back(
          is_kept ? input : function_.NewValue(TypeOf(input)));
    }
    Gradients sums(function_, active, function_.body, backward.nodes);
    for (int i = 0; i < std::ssize(outputs_); ++i) {
      if (!active(outputs_[i])) continue;
      const Value seed = function_.NewValue(TypeOf(outputs_[i]));
      halves_.seeded.push_back(i);
      backward.parameters.push_back(seed);
      sums.Add(outputs_[i], sums[seed]);
    }
    ReverseRegion(function_.body, sums);
    for (const Value source : source_values_) {
      backward.results.push_back(sums.TakeOrZeros(source).value());
    }
    return backward;
  }

  ir::Function function_;
  std::vector<Value> outputs_;
  std::vector<Value> unwritten_;
  std::vector<std::pair<Source, Value>> candidates_;
  std::vector<Value> source_values_;
  Halves halves_;
};

}  // namespace

Halves Differentiate(ir::Function function,
                     const std::vector<ir::Weight>& weights,
                     const std::vector<int32_t>& written_inputs) {
  if (!function.late_symbols.empty()) {
    throw UserError("a size that depends on data has no backward pass");
  }
  return Differentiator(std::move(function), written_inputs).Run(weights);
}

}  // namespace ingot::autodiff
