#include "compiler/cuda/blas_calls.h"

#include <algorithm>

#include "compiler/cuda/products.h"

namespace ingot::cuda {
namespace {

using codegen::Address;
using codegen::Argument;
using ir::Size;
using ir::Value;

// Less work would not repay a launch outside the graph, and another for the
// epilogue.
constexpr int64_t kShortestSide = 64;
constexpr int64_t kFewestMultiplications = int64_t{1} << 27;
// Some of cuBLASLt's kernels have the batch as their grid's last dimension.
constexpr int64_t kMostBatch = 65535;

// Stored, a convolution's windows would be many times as large as its image.
bool HasWindows(const codegen::Graph& graph, Value value) {
  while (graph.buffer[value] == codegen::kNoBuffer) {
    const ir::Node& node = *graph.schedule.definition[value];
    if (node.op == ir::Op::kWindow) return true;
    if (node.operands.empty()) break;
    value = node.operands[0];
  }
  return false;
}

// As format::BlasProduct::Operand. `runs` counts the axes of the batch, the
// rows and the columns. The value is copied unless it lies as cuBLASLt needs.
std::vector<Argument> Operand(lower::Writer& writer, Value value,
                              const std::vector<int>& runs, const Size& rows,
                              const Size& columns) {
  const std::optional<codegen::View> view = writer.FindView(value, runs);
  if (view && ir::ProvablyAtMost(0, view->strides[0])) {
    const Address first{
        view->buffer,
        view->offset * DTypeBytes(writer.graph().TypeOf(value).dtype)};
    const std::vector<Size>& strides = view->strides;
    if (strides[2] == 1 && ir::ProvablyAtMost(columns, strides[1])) {
      return {first, Size(0), strides[1], strides[0]};
    }
    if (strides[1] == 1 && ir::ProvablyAtMost(rows, strides[2])) {
      return {first, Size(1), strides[2], strides[0]};
    }
  }
  return {Address{writer.Materialize(value), 0}, Size(0), columns,
          rows * columns};
}

}  // namespace

Size SuitsBlas(const codegen::Graph& graph, const ir::Node& product) {
  for (const Value operand : product.operands) {
    if (HasWindows(graph, operand)) return 0;
  }
  const ProductSizes sizes(graph, product);
  const Size shortest =
      ir::Min(ir::Min(sizes.rows, sizes.columns), sizes.depth);
  const Size work = sizes.batch * sizes.rows * sizes.columns * sizes.depth;
  return ir::Apply(ir::AtomKind::kLe, kShortestSide, shortest) *
         ir::Apply(ir::AtomKind::kLe, kFewestMultiplications, work) *
         ir::Apply(ir::AtomKind::kLe, sizes.batch, kMostBatch);
}

void CallBlas(lower::Writer& writer, const ir::Node& product, Value value,
              int target, bool allows_tf32) {
  const codegen::Graph& graph = writer.graph();
  const ProductSizes sizes(graph, product);
  const auto batch_axes = static_cast<int>(sizes.batch_axes.size());
  const auto row_axes = static_cast<int>(sizes.row_axes.size());
  const DType dtype = graph.TypeOf(product.operands[0]).dtype;
  lower::BlasProduct call{
      dtype,
      allows_tf32 && dtype == DType::kF32,
      {sizes.batch, sizes.rows, sizes.columns, sizes.depth}};
  std::ranges::copy(Operand(writer, product.operands[0],
                            {batch_axes, row_axes, 1}, sizes.rows, sizes.depth),
                    std::back_inserter(call.arguments));
  std::ranges::copy(Operand(writer, product.operands[1], {batch_axes, 1, 1},
                            sizes.depth, sizes.columns),
                    std::back_inserter(call.arguments));
  // cuBLASLt's own epilogues are few, and its GELU is an approximation.
  const bool has_epilogue = value != product.result();
  const int sums =
      has_epilogue ? writer.NewBuffer(graph.TypeOf(product.result())) : target;
  call.arguments.emplace_back(Address{sums, 0});
  writer.Append({std::move(call)});
  if (!has_epilogue) return;
  writer.Place(product.result(), sums);
  writer.Write(value, target);
}

}  // namespace ingot::cuda
