#include "compiler/inspect/named_sizes.h"

#include <algorithm>
#include <vector>

#include "compiler/base/error.h"
#include "compiler/base/text.h"

namespace ingot::inspect {
namespace {

using Sizes = std::map<std::string, ir::Size>;

Sizes OwnSizes(const graph::Graph& graph, const graph::Variant& variant) {
  Sizes sizes = variant.implied_dims;
  for (size_t i = 0; i < variant.dims.size(); ++i) {
    sizes[variant.dims[i]] =
        graph.module.functions[variant.function].symbols[i];
  }
  return sizes;
}

std::map<std::string, ir::Type> InputTypes(const graph::Graph& graph,
                                           const graph::Variant& variant) {
  const ir::Function& function = graph.module.functions[variant.function];
  std::map<std::string, ir::Type> types;
  for (size_t i = 0; i < variant.inputs.size(); ++i) {
    types[variant.inputs[i].name] = function.types[function.body.parameters[i]];
  }
  return types;
}

void BorrowNames(const ir::Type& own, const ir::Type& other, const Sizes& names,
                 Sizes& sizes) {
  if (own.dtype != other.dtype || own.rank() != other.rank()) return;
  for (int axis = 0; axis < own.rank(); ++axis) {
    for (const auto& [name, size] : names) {
      if (own.shape[axis].is_constant() && !size.is_constant() &&
          size == other.shape[axis]) {
        sizes.try_emplace(name, own.shape[axis]);
      }
    }
  }
}

}  // namespace

Sizes NamedSizes(const graph::Graph& graph, const graph::Entry& entry,
                 const graph::Variant& variant) {
  Sizes sizes = OwnSizes(graph, variant);
  const auto inputs = InputTypes(graph, variant);
  for (const graph::Variant& other : entry.variants) {
    const Sizes names = OwnSizes(graph, other);
    for (const auto& [name, type] : InputTypes(graph, other)) {
      if (inputs.contains(name))
        BorrowNames(inputs.at(name), type, names, sizes);
    }
  }
  return sizes;
}

void CheckDims(const graph::Graph& graph, const Dims& dims) {
  std::map<std::string, ir::Interval> ranges;
  for (const graph::Entry& entry : graph.entries) {
    for (const graph::Variant& variant : entry.variants) {
      for (const auto& [name, size] : NamedSizes(graph, entry, variant)) {
        const ir::Interval range = ir::RangeOf(size);
        ir::Interval& all = ranges.try_emplace(name, range).first->second;
        all = {std::min(all.low, range.low), std::max(all.high, range.high)};
      }
    }
  }
  std::vector<std::string> known;
  known.reserve(ranges.size());
  for (const auto& [name, range] : ranges) {
    known.push_back(Cat(name, " in ", range.low, "..", range.high));
  }
  for (const auto& [name, value] : dims) {
    const auto found = ranges.find(name);
    if (found == ranges.end() || value < found->second.low ||
        value > found->second.high) {
      throw UserError(Cat("the program does not take ", name, "=", value,
                          "; it has ",
                          known.empty() ? "no named sizes" : Join(known)));
    }
  }
}

std::string ToString(const Dims& dims) {
  std::vector<std::string> parts;
  parts.reserve(dims.size());
  for (const auto& [name, value] : dims) parts.push_back(Cat(name, "=", value));
  return Join(parts, " ");
}

}  // namespace ingot::inspect
