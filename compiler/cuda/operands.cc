#include "compiler/cuda/operands.h"

#include "compiler/base/text.h"
#include "compiler/codegen/scalar_ops.h"
#include "compiler/cuda/lambda.h"

namespace ingot::cuda {

using codegen::Graph;
using ir::Shape;
using ir::Value;

namespace {

constexpr int kChunkBytes = 16;

class StrideSurvey : public Nest {
 public:
  StrideSurvey(const Graph& graph, const Operand& operand, int axis)
      : Nest(graph) {
    Index coordinates;
    for (const ir::Size& extent : operand.extents) {
      coordinates.push_back(Bind(tree.root(), "0", extent));
    }
    asked_ = coordinates[axis];
    wide_ = coordinates[operand.wide_axis];
    Evaluate(operand.value, operand.place(coordinates));
  }

  bool lies_along = false;

 private:
  codegen::Scalar Compute(Value value, const Index& index) override {
    if (graph_.buffer[value] != codegen::kNoBuffer) {
      const ir::Size offset = codegen::Offset(
          index, codegen::ContiguousStrides(graph_.TypeOf(value).shape));
      lies_along =
          HasUnitStride(offset, asked_) && !HasUnitStride(offset, wide_);
    }
    return Nest::Compute(value, index);
  }

  ir::Size asked_;
  ir::Size wide_;
};

bool TryLocator(Nest& nest, const std::string& name, const Graph& graph,
                const Operand& operand) {
  const ir::Type& type = graph.TypeOf(operand.value);
  const int width = kChunkBytes / DTypeBytes(type.dtype);
  Shape extents = operand.extents;
  // A last panel is padded with zeros, so it too has whole chunks.
  if (IsInPanels(graph, operand)) {
    extents[operand.wide_axis] = ir::CeilDiv(type.shape.back(), width) * width;
  }
  const Lambda lambda(nest, name, extents, operand.wide_axis, "", width);
  const auto location =
      nest.Locate(operand.value, operand.place(lambda.coordinates()));
  if (!location) return false;
  Scope* const body = lambda.span().outer;
  nest.tree.Add(body,
                codegen::Return{Cat("Located<", codegen::MemoryType(type.dtype),
                                    ">{", *location, "}")});
  nest.tree.Close(body);
  return true;
}

}  // namespace

bool IsCheapToRead(const Graph& graph, Value value) {
  while (graph.buffer[value] == codegen::kNoBuffer) {
    const ir::Node& node = *graph.schedule.definition[value];
    if (node.kind() == ir::OpKind::kLeaf || node.op == ir::Op::kDequantize)
      return true;
    if (node.kind() != ir::OpKind::kMovement && node.op != ir::Op::kPad &&
        node.op != ir::Op::kCast) {
      return false;
    }
    value = node.operands[0];
  }
  return true;
}

bool LiesAlong(const Graph& graph, const Operand& operand, int axis) {
  return StrideSurvey(graph, operand, axis).lies_along;
}

bool IsInPanels(const Graph& graph, const Operand& operand) {
  if (graph.buffer[operand.value] != codegen::kNoBuffer ||
      graph.schedule.definition[operand.value]->op != ir::Op::kUnpanels)
    return false;
  Index unit(operand.extents.size(), 0);
  unit[operand.wide_axis] = 1;
  return operand.place(unit).back() == 1;
}

bool HasChunks(const Graph& graph, const Operand& operand) {
  Nest trial(graph);
  return TryLocator(trial, "", graph, operand);
}

void WriteLocator(Nest& nest, const std::string& name, const Graph& graph,
                  const Operand& operand) {
  if (HasChunks(graph, operand)) {
    TryLocator(nest, name, graph, operand);
  } else {
    WriteReader(nest, name, graph, operand);
  }
}

void WriteReader(Nest& nest, const std::string& name, const Graph& graph,
                 const Operand& operand) {
  const auto& [value, extents, place, wide_axis] = operand;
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
  StopAtEnd(nest, lambda, last, extents.back());
  nest.Assume(source, nest.tree.Define(inner, "f32",
                                       {Cat("sums.at[", lambda.Lane(), "]")}));
  const ir::Type& type = graph.TypeOf(value);
  const Index index = place(lambda.coordinates());
  const std::string result = nest.Evaluate(value, index).text;
  lambda.Close(nest.Store(lambda.span(),
                          {target, 0, codegen::ContiguousStrides(type.shape)},
                          type.dtype, index, result));
}

std::string_view Slabs() {
  return
#include "compiler/cuda/slabs.quoted.inc"
      ;
}

std::string_view Fragments() {
  return
#include "compiler/cuda/fragments.quoted.inc"
      ;
}

const char* FormatOf(DType dtype) {
  if (dtype == DType::kF32) return "Format::kF32";
  return dtype == DType::kF16 ? "Format::kF16" : "Format::kBf16";
}

}  // namespace ingot::cuda
