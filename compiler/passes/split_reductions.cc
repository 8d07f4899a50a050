#include "compiler/passes/split_reductions.h"

#include <utility>
#include <vector>

#include "compiler/passes/rewrite.h"

namespace ingot::passes {
namespace {

using ir::Node;
using ir::Op;
using ir::Shape;
using ir::Size;

struct Rule {
  int64_t most_results;
  int64_t fewest_elements;
  int64_t parts;
};
// A block takes each result along the last axis, and a thread each other one.
constexpr Rule kAlongRows = {64, 1 << 16, 256};
constexpr Rule kAcrossRows = {8192, 1024, 64};

// What to pad with; null where the order of the elements could show.
const char* IdentityOf(Op op, DType dtype) {
  if (op == Op::kSum) return "0";
  if (op != Op::kAmax && op != Op::kAmin) return nullptr;
  if (dtype == DType::kBool) return op == Op::kAmax ? "0" : "1";
  if (ir::TypeSetOf(dtype) != ir::kFloats) return nullptr;
  return op == Op::kAmax ? "-inf" : "inf";
}

bool Split(const Node& node, ir::Builder& builder) {
  if (node.kind() != ir::OpKind::kReduction || node.sizes.empty()) return false;
  const ir::Type source = builder.TypeOf(node.operands[0]);
  const char* const identity = IdentityOf(node.op, source.dtype);
  const int first = node.Literal(0);
  const int end = node.Literal(node.sizes.size() - 1) + 1;
  if (identity == nullptr || end - first != std::ssize(node.sizes))
    return false;
  const auto axes = source.shape.begin();
  const Size before = ir::Product({axes, axes + first});
  const Size count = ir::Product({axes + first, axes + end});
  const Size after = ir::Product({axes + end, source.shape.end()});
  const Rule& rule = after == 1 ? kAlongRows : kAcrossRows;
  const ir::Interval range = ir::RangeOf(count);
  if (range.low < 1 || range.high < rule.fewest_elements ||
      !ir::ProvablyAtMost(before * after, rule.most_results)) {
    return false;
  }
  const Size each = ir::CeilDiv(count, rule.parts);
  ir::Value value = builder.Reshape(node.operands[0], {before, count, after});
  if (each * rule.parts != count) {
    value = builder.Add(Op::kPad, {value},
                        {source.dtype, {before, each * rule.parts, after}},
                        {1, 0}, identity);
  }
  value = builder.Reshape(value, {before, rule.parts, each, after});
  builder.Reshape(builder.Reduce(node.op, builder.Reduce(node.op, value, 2), 1),
                  builder.TypeOf(node.result()).shape);
  return true;
}

// The last axes, which make a row, are reduced before the others.
bool SplitOffRows(const Node& node, ir::Builder& builder) {
  constexpr int64_t kShortestRow = 256;
  if (node.kind() != ir::OpKind::kReduction || node.sizes.empty()) return false;
  const ir::Type source = builder.TypeOf(node.operands[0]);
  if (IdentityOf(node.op, source.dtype) == nullptr ||
      builder.TypeOf(node.result()).Elements() != 1 ||
      ir::ProvablyAtMost(source.Elements(), kAlongRows.fewest_elements)) {
    return false;
  }
  ir::Type rows = source;
  std::vector<Size> outer = node.sizes;
  std::vector<Size> inner;
  for (Size length = 1; !ir::ProvablyAtMost(kShortestRow, length);) {
    if (outer.size() == 1) return false;
    length = length * std::exchange(rows.shape[outer.back().constant()], 1);
    inner.insert(inner.begin(), outer.back());
    outer.pop_back();
  }
  builder.Add(node.op, {builder.Add(node.op, node.operands, rows, inner)},
              builder.TypeOf(node.result()), outer);
  return true;
}

}  // namespace

void SplitReductions(ir::Module& module) { ExpandNodes(module, Split); }

void ReduceRowsFirst(ir::Module& module) { ExpandNodes(module, SplitOffRows); }

}  // namespace ingot::passes
