#include "compiler/cuda/products.h"

#include <algorithm>

namespace ingot::cuda {
namespace {

using codegen::Graph;
using codegen::Unflatten;
using ir::Shape;

Operand Oriented(const Graph& graph, Operand operand) {
  if (LiesAlong(graph, operand, 1)) operand.wide_axis = 1;
  return operand;
}

}  // namespace

ProductSizes::ProductSizes(const Graph& graph, const ir::Node& product) {
  const Shape& left = graph.TypeOf(product.operands[0]).shape;
  const Shape& right = graph.TypeOf(product.operands[1]).shape;
  const auto first_row_axis = left.begin() + std::ssize(right) - 2;
  batch_axes = {left.begin(), first_row_axis};
  row_axes = {first_row_axis, left.end() - 1};
  batch = ir::Product(batch_axes);
  rows = ir::Product(row_axes);
  columns = graph.TypeOf(product.result()).shape.back();
  depth = left.back();
}

Operand LeftOperand(const Graph& graph, const ir::Node& product) {
  const ProductSizes s(graph, product);
  const auto place = [s](const Index& x) {
    return Joined(Unflatten(x[0], s.batch_axes),
                  Joined(Unflatten(x[1], s.row_axes), {x[2]}));
  };
  return Oriented(
      graph,
      {product.operands[0], {s.batch, s.rows, s.depth}, place, kDepthAxis});
}

Operand RightOperand(const Graph& graph, const ir::Node& product) {
  const ProductSizes s(graph, product);
  const auto place = [s](const Index& x) {
    return Joined(Unflatten(x[0], s.batch_axes), {x[2], x[1]});
  };
  return Oriented(
      graph,
      {product.operands[1], {s.batch, s.columns, s.depth}, place, kDepthAxis});
}

bool AreChained(const Graph& graph, std::span<const lower::Product> siblings) {
  return std::ranges::any_of(siblings, [&](const lower::Product& product) {
    return graph.schedule.reads_sibling[product.value];
  });
}

void WriteEpilogue(Nest& nest, const Graph& graph,
                   const lower::Product& product) {
  const ProductSizes s(graph, *product.node);
  const Shape& result = graph.TypeOf(product.value).shape;
  nest.NoteReach(s.batch * s.rows * s.columns);
  WriteFinisher(
      nest, graph, product.node->result(), product.value, product.target,
      {s.batch, s.rows, s.columns}, [&](const Index& x) {
        return Joined(
            Unflatten(x[0] * s.rows + x[1], {result.begin(), result.end() - 1}),
            {x[2]});
      });
}

}  // namespace ingot::cuda
