#include "compiler/quantize.h"

#include <fnmatch.h>

#include <algorithm>

#include "compiler/base/error.h"
#include "compiler/base/text.h"
#include "runtime/format/quantization.h"

namespace ingot {
namespace {

using format::Quantization;

bool Names(const std::string& pattern, const graph::Tensor& tensor) {
  return std::ranges::any_of(tensor.names, [&](const std::string& name) {
    return name == pattern || fnmatch(pattern.c_str(), name.c_str(), 0) == 0 ||
           fnmatch(Cat(pattern, ".*").c_str(), name.c_str(), 0) == 0;
  });
}

}  // namespace

Quantization ParseQuantization(const QuantizeOptions& options) {
  if (options.form.empty() && !options.exempt.empty()) {
    throw UserError("quantize_except (--quantize-except) needs quantize");
  }
  for (const Quantization each :
       {Quantization::kNone, Quantization::kInt8, Quantization::kInt4,
        Quantization::kInt8Dynamic}) {
    if (options.form == NameOf(each)) return each;
  }
  throw UserError(Cat("cannot quantize to `", options.form,
                      "`; use int8, int4 or int8-dynamic"));
}

void RequestQuantization(const QuantizeOptions& options, graph::Graph& graph) {
  const Quantization wanted = ParseQuantization(options);
  if (wanted == Quantization::kInt8Dynamic &&
      std::ranges::any_of(graph.entries, &graph::Entry::differentiate)) {
    throw UserError(
        "int8-dynamic rounds activations, so it has no backward pass; use int8 "
        "or int4");
  }
  for (size_t i = 0; i < graph.weights.size(); ++i) {
    // Eager could not be given a constant's new values.
    if (graph.weights[i].kind != format::WeightKind::kConstant) {
      graph.module.weights[i].quantization = wanted;
    }
  }
  for (const std::string& pattern : options.exempt) {
    bool is_used = false;
    for (size_t i = 0; i < graph.weights.size(); ++i) {
      if (!Names(pattern, graph.weights[i])) continue;
      graph.module.weights[i].quantization = Quantization::kNone;
      is_used = true;
    }
    if (!is_used) {
      throw UserError(Cat("quantize_except has `", pattern,
                          "`, which names no weight or module of the model; "
                          "`ingot inspect` lists them"));
    }
  }
}

}  // namespace ingot
