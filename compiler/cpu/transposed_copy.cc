#include "compiler/cpu/transposed_copy.h"

#include <optional>

#include "compiler/codegen/indexing.h"
#include "compiler/cpu/library_arguments.h"
#include "compiler/cpu/sources.h"

namespace ingot::cpu {
namespace {

using codegen::View;
using ir::Size;

// A shorter side would leave the registers mostly empty.
constexpr int64_t kShortestSide = 16;

}  // namespace

bool TryTransposing(lower::Writer& writer, ir::Value value,
                    const View& target) {
  const codegen::Graph& graph = writer.graph();
  const auto& [dtype, shape] = graph.TypeOf(value);
  if (dtype != DType::kF32 || graph.buffer[value] != codegen::kNoBuffer ||
      graph.schedule.definition[value]->op != ir::Op::kPermute ||
      target.strides != codegen::ContiguousStrides(shape)) {
    return false;
  }
  const auto axes = shape.begin();
  const int rank = graph.TypeOf(value).rank();
  for (int row_axis = 0; row_axis < rank; ++row_axis) {
    for (int column_axis = row_axis + 1; column_axis < rank; ++column_axis) {
      const Size rows = ir::Product({axes + row_axis, axes + column_axis});
      const Size columns = ir::Product({axes + column_axis, shape.end()});
      if (ir::RangeOf(ir::Min(rows, columns)).high < kShortestSide) continue;
      const std::optional<View> source = writer.FindView(
          value, {row_axis, column_axis - row_axis, rank - column_axis});
      if (!source || source->strides[1] != 1) continue;
      const NamedArguments values = {
          {"batches", ir::Product({axes, axes + row_axis})},
          {"rows", rows},
          {"columns", columns},
          {"source", AddressOf(*source)},
          {"source_batch", source->strides[0]},
          {"source_column", source->strides[2]},
          {"target", AddressOf(target)}};
      writer.Append({lower::Launch{
          writer.kernels().Add(SourceOf(Library::kTransposedCopy, dtype)),
          TranspositionArguments().Bind(values)}});
      return true;
    }
  }
  return false;
}

}  // namespace ingot::cpu
