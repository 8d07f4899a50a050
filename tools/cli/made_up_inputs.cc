#include "tools/cli/made_up_inputs.h"

#include <algorithm>
#include <cstring>
#include <random>

#include "compiler/base/error.h"
#include "compiler/base/text.h"
#include "compiler/ir/substitution.h"
#include "compiler/pack/or_throw.h"
#include "runtime/half.h"

namespace ingot::cli {
namespace {

using pack::OrThrow;

// Fills a tensor with what `next` gives.
template <typename Next>
void Generate(AnyTensor& tensor, Next next) {
  for (size_t i = 0; i < tensor.size(); ++i) {
    const auto value = next();
    std::memcpy(tensor.bytes() + i * sizeof(value), &value, sizeof(value));
  }
}

// Floats lie in 0..1. All other elements are `integer`.
void Fill(AnyTensor& tensor, int64_t integer) {
  std::minstd_rand bits(tensor.size());
  const auto fraction = [&] {
    return static_cast<float>(bits() % 4096) / 4096;
  };
  switch (tensor.dtype()) {
    case DType::kF32:
      return Generate(tensor, fraction);
    case DType::kF64:
      return Generate(tensor, [&] { return double{fraction()}; });
    case DType::kF16:
      return Generate(tensor, [&] { return Half::FromFloat(fraction()); });
    case DType::kBF16:
      return Generate(tensor, [&] { return BFloat16::FromFloat(fraction()); });
    default:
      const auto width = static_cast<size_t>(DTypeBytes(tensor.dtype()));
      for (size_t i = 0; i < tensor.size(); ++i) {
        std::memcpy(tensor.bytes() + i * width, &integer, width);
      }
  }
}

// Nothing if the variant does not take these sizes. It binds those that are
// given, or have one value; `missing` gets the name of another, if any.
std::optional<ir::Substitution> BindDims(const graph::Graph& graph,
                                         const graph::Entry& entry,
                                         const graph::Variant& variant,
                                         const inspect::Dims& dims,
                                         std::string& missing) {
  const ir::Function& function = graph.module.functions[variant.function];
  ir::Substitution bind;
  for (size_t i = 0; i < variant.dims.size(); ++i) {
    const ir::Interval range = ir::RangeOf(function.symbols[i]);
    const auto given = dims.find(variant.dims[i]);
    if (given == dims.end() && range.low != range.high) {
      if (missing.empty()) missing = variant.dims[i];
      continue;
    }
    const int64_t value = given == dims.end() ? range.low : given->second;
    if (value < range.low || value > range.high) return std::nullopt;
    bind.Bind(function.symbols[i], value);
  }
  for (const auto& [name, size] : inspect::NamedSizes(graph, entry, variant)) {
    const ir::Size value = bind(size);
    if (dims.contains(name) && value.is_constant() && value != dims.at(name)) {
      return std::nullopt;
    }
  }
  for (const graph::Guard& guard : variant.guards) {
    if (bind(guard.holds) == 0) return std::nullopt;
  }
  return bind;
}

}  // namespace

Tensors MakeUpInputs(const graph::Graph& graph, const std::string& name,
                     const inspect::Dims& dims) {
  const auto entry =
      std::ranges::find(graph.entries, name, &graph::Entry::name);
  if (entry == graph.entries.end()) throw UserError(name + " needs --inputs");
  std::string request;
  for (const graph::Variant& variant : entry->variants) {
    const ir::Function& function = graph.module.functions[variant.function];
    std::string missing;
    const auto bind = BindDims(graph, *entry, variant, dims, missing);
    if (bind && !missing.empty() && request.empty()) {
      request = Cat("`", variant.signature, "` needs --dim ", missing,
                    "=SIZE, or --inputs");
    }
    if (!bind || !missing.empty()) continue;
    Tensors tensors;
    for (size_t i = 0; i < variant.inputs.size(); ++i) {
      const graph::Input& input = variant.inputs[i];
      const ir::Type type =
          (*bind)(function.types[function.body.parameters[i]]);
      std::vector<int64_t> shape;
      shape.reserve(type.shape.size());
      for (const ir::Size& size : type.shape) shape.push_back(size.constant());
      OrThrow(tensors[input.name].Resize(type.dtype, shape));
      Fill(tensors[input.name],
           input.dim
               ? (*bind)(function.symbols[*input.dim]).constant()
               : input.equals.value_or(type.dtype == DType::kBool ? 1 : 0));
    }
    return tensors;
  }
  if (!request.empty()) throw UserError(request);
  throw UserError(Cat(name, " does not take ", inspect::ToString(dims),
                      "; `ingot inspect` lists its guards"));
}

}  // namespace ingot::cli
