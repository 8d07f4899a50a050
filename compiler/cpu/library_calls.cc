#include "compiler/cpu/library_calls.h"

#include <bit>

#include "compiler/codegen/loop_nests.h"
#include "compiler/cpu/sources.h"
#include "compiler/ir/type_rules.h"

namespace ingot::cpu {
namespace {

using codegen::Address;
using codegen::Argument;
using codegen::View;
using ir::Shape;
using ir::Size;

int KernelOf(lower::Writer& writer, Library kernel) {
  const LibrarySource source = SourceOf(kernel);
  return writer.kernels().Add({source.name, source.text});
}

codegen::KernelAddress Multiply(lower::Writer& writer) {
  return {KernelOf(writer, Library::kMultiply)};
}

// The address, then the strides of `axes`.
void AppendView(const View& view, const std::vector<int>& axes,
                std::vector<Argument>& arguments) {
  arguments.emplace_back(
      Address{view.buffer, view.offset * DTypeBytes(DType::kF32)});
  for (const int axis : axes) arguments.emplace_back(view.strides[axis]);
}

// A mask is usually the same for all heads, and is stored once for them.
View BiasView(lower::Writer& writer, ir::Value bias) {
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

lower::Launch StartMatmul(lower::Writer& writer, const ir::Node& product) {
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
  // While a product ends, it fetches the first weights of the next.
  const Address weights{b.buffer, b.offset * DTypeBytes(DType::kF32)};
  const int kernel = KernelOf(writer, Library::kMatmul);
  const lower::BufferKind kind = writer.procedure().buffers[b.buffer].kind;
  if (lower::Launch* earlier = writer.LastLaunchOf(kernel);
      earlier != nullptr && b.offset.is_constant() &&
      (kind == lower::BufferKind::kWeight ||
       kind == lower::BufferKind::kDerived)) {
    earlier->arguments[arguments.size()] = weights;
  }
  arguments.emplace_back(weights);
  return {kernel, std::move(arguments)};
}

// How many pixels or patches a thread prepares at once, and the floats it
// needs.
std::pair<Size, Size> ConvolutionScratch(const Shape& filters, bool winograd) {
  constexpr int64_t kStrip = 64;
  if (winograd) {
    const Size rows = ir::ProvablyAtMost(filters[1], 64) ? 36 : 54;
    return {rows, (rows * (filters[1] + kStrip) + 160) * 16 + filters[1]};
  }
  const Size depth = ir::Product({filters.begin() + 1, filters.end()});
  // The windows of very long filters take no more memory than the filters do.
  constexpr int64_t kFreeFloats = int64_t{1} << 20;
  const Size affordable = ir::Max(ir::FloorDiv(kFreeFloats, ir::Max(depth, 1)),
                                  ir::Max(filters[0], 1));
  const Size rows =
      ir::Min(ir::ProvablyAtMost(depth, 1024) ? 96 : 66, affordable);
  return {rows, rows * (depth + kStrip) + format::kPanelWidth};
}

lower::Launch StartConvolution(lower::Writer& writer, const ir::Node& node) {
  const codegen::Graph& graph = writer.graph();
  const Shape& input = graph.TypeOf(node.operands[0]).shape;
  const Shape& filters = graph.TypeOf(node.operands[1]).shape;
  const Shape& output = graph.TypeOf(node.result()).shape;
  const bool winograd = graph.TypeOf(node.operands[2]).rank() == 4;
  std::vector<Argument> arguments = {input[0], input[3], output[3]};
  for (int axis = 0; axis < 2; ++axis) {
    arguments.insert(
        arguments.end(),
        {input[1 + axis], output[1 + axis], filters[2 + axis], node.sizes[axis],
         node.sizes[2 + axis], node.sizes[4 + axis]});
  }
  arguments.emplace_back(Address{writer.Materialize(node.operands[0]), 0});
  arguments.push_back(
      winograd ? Argument(Address{writer.Materialize(node.operands[1]), 0})
               : Size(0));
  arguments.emplace_back(Address{writer.Materialize(node.operands[2]), 0});
  const auto [rows, floats] = ConvolutionScratch(filters, winograd);
  const Size stride =
      ir::CeilDiv(floats, format::kPanelWidth) * format::kPanelWidth;
  const int scratch =
      writer.NewBuffer({DType::kF32, {ir::ThreadCount(), stride}});
  arguments.insert(arguments.end(), {rows, Address{scratch, 0}, stride});
  return {KernelOf(writer,
                   winograd ? Library::kWinograd : Library::kDirectConvolution),
          std::move(arguments)};
}

}  // namespace

void CallProduct(lower::Writer& writer, const ir::Node& product,
                 ir::Value value, int target) {
  lower::Launch launch = product.op == ir::Op::kConvolution
                             ? StartConvolution(writer, product)
                             : StartMatmul(writer, product);
  const codegen::KernelBody epilogue =
      codegen::WriteEpilogue(writer.graph(), value, product, target);
  launch.arguments.emplace_back(Multiply(writer));
  launch.arguments.emplace_back(codegen::KernelAddress{
      writer.kernels().Add({epilogue.name, EpilogueSource(epilogue)})});
  launch.arguments.insert(launch.arguments.end(), epilogue.arguments.begin(),
                          epilogue.arguments.end());
  writer.Append({std::move(launch)});
}

void CallInFusedLoop(lower::Writer& writer, FusedLoop& loop,
                     const ir::Node& product, ir::Value value, int target) {
  const ir::Type& left = writer.graph().TypeOf(product.operands[0]);
  std::vector<Argument> operands;
  AppendView(writer.Strided(product.operands[0], {left.rank() - 1, 1}, {1}),
             {0}, operands);
  AppendView(
      writer.Strided(product.operands[1], {1, 1, 1}, {format::kPanelWidth, 1}),
      {0}, operands);
  operands.emplace_back(Multiply(writer));
  writer.Append({loop.Product(
      writer.graph().TypeOf(value).shape.back(), left.shape.back(),
      std::move(operands),
      codegen::WriteEpilogue(writer.graph(), value, product, target))});
}

void CallWinogradPanels(lower::Writer& writer, const ir::Node& node,
                        int target) {
  const Shape& filters = writer.graph().TypeOf(node.operands[0]).shape;
  const Address source{writer.Materialize(node.operands[0]), 0};
  writer.Append(
      {lower::Launch{KernelOf(writer, Library::kWinogradPanels),
                     {filters[0], filters[1], source, Address{target, 0}}}});
}

void CallAttention(lower::Writer& writer, const ir::Node& attention,
                   int target) {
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
  arguments.emplace_back(Multiply(writer));
  writer.Append({lower::Launch{KernelOf(writer, Library::kAttention),
                               std::move(arguments)}});
}

}  // namespace ingot::cpu
