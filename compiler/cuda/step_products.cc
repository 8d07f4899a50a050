#include "compiler/cuda/step_products.h"

#include "compiler/base/text.h"
#include "compiler/codegen/scalar_ops.h"
#include "compiler/cuda/lambda.h"

namespace ingot::cuda {
namespace {

using codegen::Unflatten;

// Defines a lambda that gives the element at `leading` and its coordinates.
void WriteElementReader(Nest& nest, const std::string& name,
                        const codegen::Graph& graph, ir::Value value,
                        const Index& leading, const ir::Shape& extents) {
  const Lambda lambda(nest, name, extents);
  const std::string element =
      nest.Evaluate(value, Joined(leading, lambda.coordinates())).text;
  lambda.Close(codegen::Return{codegen::Elementwise(ir::Op::kCast,
                                                    graph.TypeOf(value).dtype,
                                                    DType::kF32, {element})
                                   .text});
}

}  // namespace

StepProduct::StepProduct(const codegen::Graph& graph, const ir::Node& node)
    : graph_(graph), node_(node), sizes_(graph, node) {
  for (int64_t slices = 2; slices <= 32; slices *= 2) {
    if (WeightsPerThread(slices) < WeightsPerThread()) slices_ = slices;
  }
}

std::string_view StepProduct::Library() {
  return
#include "compiler/cuda/step_product.quoted.inc"
      ;
}

std::string StepProduct::Type() const {
  return Cat("StepProduct<", sizes_.columns.constant(), ", ",
             sizes_.depth.constant(), ", ", slices_, ">");
}

int64_t StepProduct::WeightsPerThread(int64_t slices) const {
  return (ir::CeilDiv(sizes_.columns, kThreads / slices) *
          ir::CeilDiv(sizes_.depth, kWide * slices) * kWide)
      .constant();
}

Part StepProduct::Keep() const {
  Nest nest(graph_);
  WriteElementReader(nest, "right", graph_, node_.operands[1], {},
                     {sizes_.depth, sizes_.columns});
  nest.tree.Add(nest.tree.root(), codegen::Call{"product.Keep", {"right"}});
  Part part = nest.Finish();
  part.name = "keep_weights";
  return part;
}

bool StepProduct::StagesRow(const RowBuffers& on_chip) const {
  const ir::Value left = node_.operands[0];
  return !on_chip.contains(graph_.buffer[left]) ||
         graph_.TypeOf(left).dtype != DType::kF32;
}

Part StepProduct::Sum(bool is_kept, const RowBuffers& on_chip) const {
  Nest nest(graph_);
  const Index leading =
      Unflatten(nest.BindRow(sizes_.rows, on_chip), sizes_.row_axes);
  const bool stages = StagesRow(on_chip);
  if (stages) {
    WriteElementReader(nest, "left", graph_, node_.operands[0], leading,
                       {sizes_.depth});
  } else {
    WriteReader(nest, "left", graph_,
                {node_.operands[0], {sizes_.depth}, [&](const Index& x) {
                   return Joined(leading, x);
                 }});
  }
  if (!is_kept)
    WriteElementReader(nest, "right", graph_, node_.operands[1], {},
                       {sizes_.depth, sizes_.columns});
  const std::string row =
      stages ? "product.Stage(left)" : "product.InPlace(left)";
  nest.tree.Add(nest.tree.root(),
                is_kept ? codegen::Call{"product.Run", {row}}
                        : codegen::Call{"product.Stream", {row, "right"}});
  Part part = nest.Finish();
  part.name = "matmul";
  return part;
}

Part StepProduct::Finish(ir::Value value, int target,
                         const RowBuffers& on_chip) const {
  Nest nest(graph_);
  const ir::Size row = nest.BindRow(sizes_.rows, on_chip);
  const Lambda finish(nest, "finish", {sizes_.columns}, std::nullopt,
                      "f32 sum");
  nest.Assume(node_.result(), {"sum", finish.span().inner});
  const ir::Type& type = graph_.TypeOf(value);
  const Index index =
      Joined(Unflatten(row, {type.shape.begin(), type.shape.end() - 1}),
             finish.coordinates());
  const std::string result = nest.Evaluate(value, index).text;
  finish.Close(nest.Store(finish.span(),
                          {target, 0, codegen::ContiguousStrides(type.shape)},
                          type.dtype, index, result));
  nest.tree.Add(nest.tree.root(), codegen::Call{"product.Finish", {"finish"}});
  return nest.Finish();
}

}  // namespace ingot::cuda
