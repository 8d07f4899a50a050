#include "compiler/cuda/operands.h"

#include "compiler/base/text.h"
#include "compiler/cuda/lambda.h"

namespace ingot::cuda {

using codegen::Graph;
using ir::Shape;
using ir::Value;

void WriteReader(Nest& nest, const std::string& name, const Graph& graph,
                 Value value, const Shape& extents, int wide_axis,
                 const Placement& place) {
  const Lambda lambda(nest, name, extents, wide_axis);
  const std::string element =
      nest.Evaluate(value, place(lambda.coordinates())).text;
  nest.tree.Add(
      lambda.span().outer,
      codegen::Declaration{
          Cat("Wide<", DTypeName(graph.TypeOf(value).dtype), ">"), {"group"}});
  nest.tree.Add(
      lambda.span().inner,
      codegen::Assignment{Cat("group.at[", lambda.Lane(), "]"), {element}});
  lambda.Close(codegen::Return{"group"});
}

void WriteFinisher(Nest& nest, const Graph& graph, Value source, Value value,
                   int target, const Shape& extents, const Placement& place) {
  const int last = static_cast<int>(extents.size()) - 1;
  const Lambda lambda(nest, "finish", extents, last, "Wide<f32> sums");
  Scope* const inner = lambda.span().inner;
  if (!IsMultiple(extents.back(), kWide)) {
    nest.tree.AddIf(inner,
                    Cat("x", last, " + ", lambda.Lane(),
                        " >= ", nest.Spell(extents.back())),
                    codegen::Break{});
  }
  nest.Assume(source, nest.tree.Define(inner, "f32",
                                       {Cat("sums.at[", lambda.Lane(), "]")}));
  const ir::Type& type = graph.TypeOf(value);
  const Index index = place(lambda.coordinates());
  const std::string result = nest.Evaluate(value, index).text;
  lambda.Close(nest.Store(lambda.span(),
                          {target, 0, codegen::ContiguousStrides(type.shape)},
                          type.dtype, index, result));
}

std::string_view Formats() {
  return
#include "compiler/cuda/formats.quoted.inc"
      ;
}

const char* FormatOf(DType dtype) {
  if (dtype == DType::kF32) return "Format::kF32";
  return dtype == DType::kF16 ? "Format::kF16" : "Format::kBf16";
}

}  // namespace ingot::cuda
