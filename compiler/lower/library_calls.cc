#include "compiler/lower/library_calls.h"

#include <bit>

#include "compiler/cpu/sources.h"
#include "compiler/ir/type_rules.h"

namespace ingot::lower {
namespace {

using codegen::Address;
using codegen::Argument;
using codegen::View;
using ir::Shape;
using ir::Size;

// The address, then the strides of `axes`.
void AppendView(const View& view, const std::vector<int>& axes,
                std::vector<Argument>& arguments) {
  arguments.emplace_back(
      Address{view.buffer, view.offset * DTypeBytes(DType::kF32)});
  for (const int axis : axes) arguments.emplace_back(view.strides[axis]);
}

// A mask is usually the same for all heads, and is stored once for them.
View BiasView(Writer& writer, ir::Value bias) {
  const codegen::Graph& graph = writer.graph();
  const ir::Node* node = graph.schedule.definition[bias];
  if (graph.buffer[bias] == codegen::kNoBuffer &&
      node->op == ir::Op::kBroadcast &&
      graph.TypeOf(node->operands[0]).shape[3] == graph.TypeOf(bias).shape[3]) {
    bias = node->operands[0];
  }
  View view = writer.Strided(bias, {1, 1, 1, 1}, {1});
  for (int axis = 0; axis < 3; ++axis) {
    if (graph.TypeOf(bias).shape[axis] == 1) view.strides[axis] = 0;
  }
  return view;
}

}  // namespace

void CallMatmul(Writer& writer, const ir::Node& product, ir::Value value,
                int target) {
  const codegen::Graph& graph = writer.graph();
  const Shape& left = graph.TypeOf(product.operands[0]).shape;
  const int batch_rank = graph.TypeOf(product.operands[1]).rank() - 3;
  const int outer = std::max(batch_rank - 1, 0);
  const int inner = batch_rank - outer;
  const int row_axes = static_cast<int>(left.size()) - 1 - batch_rank;
  const View a =
      writer.Strided(product.operands[0], {outer, inner, row_axes, 1}, {1});
  const View b = writer.Strided(product.operands[1], {outer, inner, 1, 1, 1},
                                {format::kPanelWidth, 1});
  const auto rows = left.begin() + batch_rank;
  std::vector<Argument> arguments = {
      ir::Product({left.begin(), rows - inner}),
      ir::Product({rows - inner, rows}), ir::Product({rows, left.end() - 1}),
      graph.TypeOf(product.result()).shape.back(), left.back()};
  AppendView(a, {0, 1, 2}, arguments);
  AppendView(b, {0, 1, 2}, arguments);
  const int matmul = writer.kernels().Add("matmul", cpu::MatmulSource());
  const codegen::KernelBody epilogue =
      codegen::WriteEpilogue(graph, value, product, target);
  arguments.emplace_back(codegen::KernelAddress{
      writer.kernels().Add(epilogue.name, cpu::EpilogueSource(epilogue))});
  arguments.insert(arguments.end(), epilogue.arguments.begin(),
                   epilogue.arguments.end());
  writer.Append({Launch{matmul, std::move(arguments)}});
}

void CallAttention(Writer& writer, const ir::Node& attention, int target) {
  const Shape& q = writer.graph().TypeOf(attention.operands[0]).shape;
  const Shape& v = writer.graph().TypeOf(attention.operands[2]).shape;
  const auto scale =
      static_cast<float>(ir::ParseNumber(attention.text).value());
  std::vector<Argument> arguments = {q[0],
                                     q[1],
                                     q[2],
                                     v[1],
                                     q[3],
                                     v[3],
                                     attention.sizes[0],
                                     Size(std::bit_cast<uint32_t>(scale)),
                                     Address{target, 0}};
  for (int i = 0; i < 3; ++i) {
    AppendView(writer.Strided(attention.operands[i], {1, 1, 1, 1}, {1}),
               {0, 1, 2}, arguments);
  }
  if (attention.operands.size() == 4) {
    AppendView(BiasView(writer, attention.operands[3]), {0, 2, 1}, arguments);
  } else {
    arguments.insert(arguments.end(), 4, Size(0));
  }
  writer.Append(
      {Launch{writer.kernels().Add("attention", cpu::AttentionSource()),
              std::move(arguments)}});
}

}  // namespace ingot::lower
