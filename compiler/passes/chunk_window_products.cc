#include "compiler/passes/chunk_window_products.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace ingot::passes {
namespace {

using ir::Node;
using ir::Op;
using ir::Shape;
using ir::Size;
using ir::Value;

constexpr int64_t kChunkElements = int64_t{1} << 20;
// Enough to pay for reading the right operand.
constexpr int64_t kFewestRows = 256;

// Appends nothing, and returns false, if the operand is never many chunks.
bool AppendChunks(const Node& product, ir::Function& function,
                  std::vector<Node>& nodes) {
  const ir::Type left = function.types[product.operands[0]];
  const ir::Type result = function.types[product.result()];
  const int axis = function.types[product.operands[1]].rank() - 2;
  const Shape batch(left.shape.begin(), left.shape.begin() + axis);
  const Size rows =
      ir::Product({left.shape.begin() + axis, left.shape.end() - 1});
  const int64_t width =
      ir::RangeOf(ir::Product(batch) * left.shape.back()).high;
  const int64_t each =
      std::max(kChunkElements / std::max<int64_t>(width, 1), kFewestRows);
  if (ir::ProvablyAtMost(rows, 2 * each)) return false;
  const auto matrices = [&](const Size& height, const ir::Type& like) {
    ir::Type type{like.dtype, batch};
    type.shape.insert(type.shape.end(), {height, like.shape.back()});
    return type;
  };

  ir::Builder outside(function, nodes);
  const ir::Type whole = matrices(rows, result);
  const Value windows =
      outside.Reshape(product.operands[0], matrices(rows, left).shape);
  const Value unwritten = outside.Add(Op::kEmpty, {}, whole);
  const Size chunks = ir::CeilDiv(rows, each);
  ir::Region body{.index = Size::Index(function.next_symbol++, chunks)};
  const Size first = *body.index * each;
  const Size count = ir::Min(each, rows - first);
  ir::Builder inside(function, body.nodes);
  const Value part = inside.Add(
      Op::kMatmul,
      {inside.Slice(windows, axis, first, count), product.operands[1]},
      matrices(count, result));
  body.parameters = {function.NewValue(whole)};
  body.results = {inside.Add(Op::kUpdate, {body.parameters[0], part}, whole,
                             {axis, first, 1})};
  const Value filled = function.NewValue(whole);
  nodes.push_back({.op = Op::kLoop,
                   .sizes = {chunks},
                   .operands = {unwritten},
                   .results = {filled},
                   .regions = {std::move(body)},
                   .origin = product.origin});
  outside.Add(Op::kReshape, {filled}, result);
  outside.RenameLast(product.result());
  return true;
}

void ChunkIn(ir::Function& function, ir::Region& region) {
  std::unordered_set<Value> windows;  // And views of them.
  std::vector<Node> nodes;
  for (Node& node : region.nodes) {
    const bool reads_windows =
        !node.operands.empty() && windows.contains(node.operands[0]);
    if (node.op == Op::kWindow ||
        (reads_windows && node.kind() == ir::OpKind::kMovement)) {
      windows.insert(node.result());
    }
    if (node.op != Op::kMatmul || !reads_windows ||
        !AppendChunks(node, function, nodes)) {
      nodes.push_back(std::move(node));
    }
  }
  region.nodes = std::move(nodes);
}

}  // namespace

void ChunkWindowProducts(ir::Module& module) {
  for (ir::Function& function : module.functions) {
    ir::ForEachRegion(function.body,
                      [&](ir::Region& region) { ChunkIn(function, region); });
  }
}

}  // namespace ingot::passes
