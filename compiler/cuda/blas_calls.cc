#include "compiler/cuda/blas_calls.h"

#include <algorithm>
#include <optional>
#include <set>

#include "compiler/codegen/indexing.h"
#include "compiler/cuda/products.h"

namespace ingot::cuda {
namespace {

using codegen::Address;
using codegen::Argument;
using ir::Size;
using ir::Value;

// Less work would not repay a second launch for the epilogue.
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
std::vector<Argument> BlasOperand(lower::Writer& writer, Value value,
                                  const std::vector<int>& runs,
                                  const Size& rows, const Size& columns) {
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

// The one node of the epilogue that reads `value`. May be null.
const ir::Node* OnlyReader(const codegen::Graph& graph, Value value,
                           Value end) {
  std::vector<const ir::Node*> readers;
  std::set<Value> seen = {value};
  for (std::vector<Value> pending = {end}; !pending.empty();) {
    const Value next = pending.back();
    pending.pop_back();
    if (graph.buffer[next] != codegen::kNoBuffer || !seen.insert(next).second)
      continue;
    const ir::Node* node = graph.schedule.definition[next];
    for (const Value operand : node->operands) {
      pending.push_back(operand);
      if (operand == value) readers.push_back(node);
    }
  }
  return readers.size() == 1 ? readers[0] : nullptr;
}

// Where `value` is, if it repeats for every row one aligned vector of `dtype`.
std::optional<Address> FindBias(const codegen::Graph& graph, Value value,
                                DType dtype) {
  codegen::Index index;
  for (int id = codegen::kFirstLocalId;
       const Size& size : graph.TypeOf(value).shape) {
    index.push_back(Size::Index(id++, size));
  }
  const Size column = index.back();
  while (graph.buffer[value] == codegen::kNoBuffer) {
    const ir::Node& node = *graph.schedule.definition[value];
    if (node.kind() == ir::OpKind::kMovement) {
      index = codegen::SourceIndex(graph.function, node, index);
    } else if (!ir::IsWidening(graph.function, node)) {
      return std::nullopt;
    }
    value = node.operands[0];
  }
  const ir::Type& type = graph.TypeOf(value);
  const Size bytes =
      (codegen::Offset(index, codegen::ContiguousStrides(type.shape)) -
       column) *
      DTypeBytes(dtype);
  if (type.dtype != dtype || codegen::HasLocalVariable(bytes) ||
      !IsMultiple(bytes, 16))
    return std::nullopt;
  return Address{graph.buffer[value], bytes};
}

// How much of an epilogue the library computes. Its GELU is an approximation.
struct LibraryEpilogue {
  LibraryEpilogue(const codegen::Graph& graph, const lower::Product& product)
      : end(product.node->result()) {
    const DType dtype = graph.TypeOf(product.node->operands[0]).dtype;
    Value last = end;
    std::optional<Address> found;
    const ir::Node* next = OnlyReader(graph, last, product.value);
    if (next != nullptr && next->op == ir::Op::kAdd) {
      found = FindBias(graph, next->operands[next->operands[0] == last ? 1 : 0],
                       dtype);
      if (!found) return;
      last = next->result();
      next = OnlyReader(graph, last, product.value);
    }
    // A bias must have the result's type.
    if (dtype != DType::kF32) {
      if (next == nullptr || next->op != ir::Op::kCast ||
          graph.TypeOf(next->result()).dtype != dtype)
        return;
      last = next->result();
    }
    end = last;
    if (found) bias = *found;
  }

  Value end;
  Argument bias = Size(0);
};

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

void CallBlas(lower::Writer& writer, const lower::Product& whole,
              bool allows_tf32) {
  const codegen::Graph& graph = writer.graph();
  const ir::Node& product = *whole.node;
  const ProductSizes sizes(graph, product);
  const auto batch_axes = static_cast<int>(sizes.batch_axes.size());
  const auto row_axes = static_cast<int>(sizes.row_axes.size());
  const DType dtype = graph.TypeOf(product.operands[0]).dtype;
  lower::BlasProduct call{
      dtype,
      allows_tf32 && dtype == DType::kF32,
      {sizes.batch, sizes.rows, sizes.columns, sizes.depth}};
  std::ranges::copy(
      BlasOperand(writer, product.operands[0], {batch_axes, row_axes, 1},
                  sizes.rows, sizes.depth),
      std::back_inserter(call.arguments));
  std::ranges::copy(BlasOperand(writer, product.operands[1], {batch_axes, 1, 1},
                                sizes.depth, sizes.columns),
                    std::back_inserter(call.arguments));
  const LibraryEpilogue epilogue(graph, whole);
  const ir::Type& type = graph.TypeOf(epilogue.end);
  const bool is_all = epilogue.end == whole.value;
  const int result = is_all ? whole.target : writer.NewBuffer(type);
  call.arguments.insert(
      call.arguments.end(),
      {Address{result, 0}, Size(type.dtype == DType::kF32 ? 0 : 1),
       epilogue.bias});
  writer.Append({std::move(call)});
  if (is_all) return;
  writer.Place(epilogue.end, result);
  writer.Write(whole.value, whole.target);
}

}  // namespace ingot::cuda
