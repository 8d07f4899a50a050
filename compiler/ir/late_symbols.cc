#include "compiler/ir/late_symbols.h"

#include <algorithm>

#include "compiler/base/error.h"

namespace ingot::ir {

bool MayBind(Op op) {
  return op == Op::kExternal || op == Op::kExtent || op == Op::kIf ||
         op == Op::kLoop || op == Op::kWhile;
}

bool BindsAtAnyDepth(const Node& node) {
  return !node.binds.empty() ||
         std::ranges::any_of(node.regions, [](const Region& region) {
           return std::ranges::any_of(region.nodes, BindsAtAnyDepth);
         });
}

std::optional<Binding> FindBinding(const Function& function, const Node& node,
                                   const Size& symbol) {
  for (int result = 0; result < std::ssize(node.results); ++result) {
    const Shape& shape = function.types[node.results[result]].shape;
    const auto axis = std::ranges::find(shape, symbol);
    if (axis != shape.end())
      return Binding{result, static_cast<int>(axis - shape.begin())};
  }
  return std::nullopt;
}

std::vector<Size> BoundSizes(const Function& function, const Node& node,
                             std::span<const Value> values) {
  values = values.last(node.results.size());
  std::vector<Size> sizes;
  for (const Size& symbol : node.binds) {
    const std::optional<Binding> binding = FindBinding(function, node, symbol);
    if (!binding) throw InternalError("no result names a late symbol");
    sizes.push_back(
        function.types[values[binding->result]].shape[binding->axis]);
  }
  return sizes;
}

bool NamesAny(const Size& size, std::span<const Size> symbols) {
  return Contains(size, [&](const Atom& atom) {
    return atom.is_variable() &&
           std::ranges::any_of(symbols, [&](const Size& symbol) {
             return symbol.AsAtom()->id == atom.id;
           });
  });
}

bool NamesAny(const Shape& shape, std::span<const Size> symbols) {
  return std::ranges::any_of(
      shape, [&](const Size& size) { return NamesAny(size, symbols); });
}

bool IsAppend(const Function& function, const Node& node) {
  return node.op == Op::kConcat && node.sizes[0] == 0 &&
         NamesAny(function.types[node.operands[0]].shape[0],
                  function.late_symbols);
}

}  // namespace ingot::ir
