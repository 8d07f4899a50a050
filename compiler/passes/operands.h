// Follows the operands of products back to where their numbers are stored.

#ifndef COMPILER_PASSES_OPERANDS_H_
#define COMPILER_PASSES_OPERANDS_H_

#include <functional>
#include <optional>
#include <vector>

#include "compiler/ir/ir.h"
#include "compiler/passes/definitions.h"

namespace ingot::passes {

// How a matrix lies in a weight, which `layout` would let a product read.
struct WeightUse {
  int weight = 0;
  format::Layout layout = format::Layout::kRowMajor;
};

// Keeps copies of a function's views, casts, scalings and weights, so it stays
// right while nodes are added and moved.
class Operands {
 public:
  explicit Operands(ir::Function& function);

  const ir::Node* DefinedBy(ir::Value value, ir::Op op) const {
    return definitions_.Find(value, op);
  }
  ir::Value BeneathViews(ir::Value value) const;

  // The type of `x`, if `value` is a view of `cast(x)`.
  std::optional<DType> CastFrom(ir::Value value) const;
  // Builds that same view of `x`.
  ir::Value Uncast(ir::Value value, ir::Builder& builder) const;

  // Whether `value` is a view of a weight, or of a `dequantize`.
  bool IsStored(ir::Value value) const;
  // The `dequantize` that is `value`, or that `value` is a cast of.
  const ir::Node* Dequantization(ir::Value value) const;
  // Whether it is one of those, or is stored halves that a cast widens.
  bool IsNarrow(ir::Value value) const;

  // The [K, N] matrix that N filters are a view of, if it is a narrow one.
  std::optional<ir::Value> NarrowMatrixOf(ir::Value filters) const;
  // Builds a matrix's panels: of its own type, of halves, or of codes and
  // scales.
  std::vector<ir::Value> StoredPanels(ir::Value matrix,
                                      ir::Builder& builder) const;

  // For a [K, N] matrix, beneath any cast and the views that panels serve.
  std::optional<WeightUse> UseOfWeight(ir::Value matrix) const;

 private:
  const ir::Function& function_;
  Definitions definitions_;
};

// As ExpandNodes, for each node of one operator.
void ExpandProducts(ir::Module& module, ir::Op op,
                    const std::function<bool(const ir::Node&, const Operands&,
                                             ir::Builder&)>& expand);

// Builds a weight in panels as eager has it, from its stored parts.
void BuildFromPanels(const ir::Weight& weight, int number,
                     ir::Builder& builder);

// Builds `panels` of a matrix, or of a batch of them.
ir::Value Panels(ir::Value matrix, ir::Builder& builder);

// The text of a `dequantize` whose products may round their left operand.
inline constexpr char kDynamic[] = "dynamic";

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_OPERANDS_H_
