// Sizes that nodes take from tensor values. See docs/ir.md.

#ifndef COMPILER_IR_LATE_SYMBOLS_H_
#define COMPILER_IR_LATE_SYMBOLS_H_

#include <optional>
#include <span>
#include <vector>

#include "compiler/ir/ir.h"

namespace ingot::ir {

// What messages call one.
inline constexpr char kLateSize[] = "a size that depends on tensor values";

struct Binding {
  int result = 0;
  int axis = 0;
};

bool MayBind(Op op);
// Whether the node, or one inside it, binds a symbol.
bool BindsAtAnyDepth(const Node& node);

// The first of the node's results, and its first axis, whose size is `symbol`.
std::optional<Binding> FindBinding(const Function& function, const Node& node,
                                   const Size& symbol);

// What each of `node.binds` becomes if `values` stand for the node's results.
// They may start with a `while`'s condition.
std::vector<Size> BoundSizes(const Function& function, const Node& node,
                             std::span<const Value> values);

bool NamesAny(const Size& size, std::span<const Size> symbols);
bool NamesAny(const Shape& shape, std::span<const Size> symbols);

// Whether it is a `concat` that lengthens a list: a tensor whose first size is
// late. That may happen in place, so passes keep its form.
bool IsAppend(const Function& function, const Node& node);

}  // namespace ingot::ir

#endif  // COMPILER_IR_LATE_SYMBOLS_H_
