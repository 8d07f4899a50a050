#include "compiler/passes/chunk_stack_products.h"

#include <unordered_set>
#include <utility>

namespace ingot::passes {
namespace {

using ir::Node;
using ir::Op;
using ir::Size;
using ir::Value;

constexpr int64_t kChunkRows = 512;

Node SumOfChunks(const Node& product, ir::Function& function,
                 ir::Builder& before) {
  const ir::Type type = function.types[product.result()];
  const Size rows = function.types[product.operands[1]].shape[0];
  const Size chunks = ir::CeilDiv(rows, kChunkRows);
  ir::Region body{.index = Size::Index(function.next_symbol++, chunks)};
  const Size first = *body.index * kChunkRows;
  const Size count = ir::Min(kChunkRows, rows - first);
  ir::Builder builder(function, body.nodes);
  const Value left = builder.Slice(product.operands[0], 1, first, count);
  const Value right = builder.Slice(product.operands[1], 0, first, count);
  const Value part = builder.Add(Op::kMatmul, {left, right}, type);
  body.parameters = {function.NewValue(type)};
  body.results = {builder.Elementwise(Op::kAdd, {body.parameters[0], part})};
  return {.op = Op::kLoop,
          .sizes = {chunks},
          .operands = {before.Fill(type, "0")},
          .results = product.results,
          .regions = {std::move(body)},
          .origin = product.origin};
}

void ChunkIn(ir::Function& function) {
  std::unordered_set<Value> stacks;  // Loops' results, and views of them.
  std::unordered_set<Value> transposed;
  const auto is_long_sum = [&](const Node& node) {
    const Value left = node.operands[0];
    const ir::Type& right = function.types[node.operands[1]];
    return transposed.contains(left) && function.types[left].rank() == 2 &&
           (stacks.contains(left) || stacks.contains(node.operands[1])) &&
           ir::RangeOf(right.shape[0]).high > 2 * kChunkRows;
  };
  std::vector<Node> nodes;
  ir::Builder builder(function, nodes);
  for (Node& node : function.body.nodes) {
    if (node.op == Op::kLoop || (node.kind() == ir::OpKind::kMovement &&
                                 stacks.contains(node.operands[0]))) {
      stacks.insert(node.results.begin(), node.results.end());
    }
    if (node.op == Op::kPermute) transposed.insert(node.result());
    if (node.op == Op::kMatmul && is_long_sum(node)) {
      node = SumOfChunks(node, function, builder);
    }
    nodes.push_back(std::move(node));
  }
  function.body.nodes = std::move(nodes);
}

}  // namespace

void ChunkStackProducts(ir::Module& module) {
  for (ir::Function& function : module.functions) ChunkIn(function);
}

}  // namespace ingot::passes
