#include "compiler/lower/host_values.h"

#include <cmath>
#include <vector>

#include "compiler/ir/type_rules.h"

namespace ingot::lower {
namespace {

using ir::AtomKind;
using ir::Op;
using ir::Size;

constexpr int kMostDepth = 6;
// Larger numbers are not exact as doubles, and could overflow as sizes.
constexpr double kLargestNumber = 0x1p52;

std::optional<Size> Number(const std::string& text, bool is_bool) {
  const std::optional<double> number = ir::ParseNumber(text);
  if (!number || std::abs(*number) > kLargestNumber) return std::nullopt;
  return is_bool ? Size(*number != 0 ? 1 : 0)
                 : Size(static_cast<int64_t>(*number));
}

// For an operator that gives a `bool`.
std::optional<Size> Truth(Op op, const std::vector<Size>& x) {
  switch (op) {
    case Op::kCast:
      return 1 - ir::Apply(AtomKind::kEq, x[0], 0);
    case Op::kNot:
      return 1 - x[0];
    case Op::kAnd:
      return ir::Min(x[0], x[1]);
    case Op::kOr:
      return ir::Max(x[0], x[1]);
    case Op::kEq:
      return ir::Apply(AtomKind::kEq, x[0], x[1]);
    case Op::kNe:
      return 1 - ir::Apply(AtomKind::kEq, x[0], x[1]);
    case Op::kLt:
      return ir::Apply(AtomKind::kLt, x[0], x[1]);
    case Op::kLe:
      return ir::Apply(AtomKind::kLe, x[0], x[1]);
    default:
      return std::nullopt;
  }
}

std::optional<Size> Evaluate(const codegen::Graph& graph, ir::Value value,
                             int depth) {
  const ir::Node* node = graph.schedule.definition[value];
  const ir::Type& type = graph.TypeOf(value);
  const bool is_bool = type.dtype == DType::kBool;
  if (node == nullptr || depth > kMostDepth || type.rank() > 0 ||
      (!is_bool && type.dtype != DType::kI64)) {
    return std::nullopt;
  }
  if (node->op == Op::kSize) return node->sizes[0];
  if (node->op == Op::kFill) return Number(node->text, is_bool);
  if (!is_bool || node->kind() != ir::OpKind::kElementwise) return std::nullopt;
  std::vector<Size> operands;
  for (const ir::Value operand : node->operands) {
    const std::optional<Size> size = Evaluate(graph, operand, depth + 1);
    if (!size) return std::nullopt;
    operands.push_back(*size);
  }
  return Truth(node->op, operands);
}

}  // namespace

std::optional<Size> HostValue(const codegen::Graph& graph, ir::Value value) {
  return Evaluate(graph, value, 0);
}

}  // namespace ingot::lower
