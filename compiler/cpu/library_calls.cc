#include "compiler/cpu/library_calls.h"

#include <algorithm>
#include <bit>
#include <iterator>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "compiler/base/text.h"
#include "compiler/codegen/loop_nests.h"
#include "compiler/cpu/library_arguments.h"
#include "compiler/cpu/sources.h"
#include "compiler/ir/type_rules.h"

namespace ingot::cpu {
namespace {

using codegen::Address;
using codegen::Argument;
using codegen::View;
using ir::Shape;
using ir::Size;

constexpr int64_t kStrip = 64;  // The columns of a tile.

int KernelOf(lower::Writer& writer, Library kernel, DType dtype = DType::kF32) {
  return writer.kernels().Add(SourceOf(kernel, dtype));
}

codegen::KernelAddress Multiply(lower::Writer& writer) {
  return {KernelOf(writer, Library::kMultiply)};
}

// As Writer::Strided, but its offset and strides count bytes.
struct ByteView {
  ByteView(lower::Writer& writer, ir::Value value, const std::vector<int>& runs,
           const std::vector<Size>& last_strides) {
    const int64_t bytes = DTypeBytes(writer.graph().TypeOf(value).dtype);
    const View view = writer.Strided(value, runs, last_strides);
    address = {view.buffer, view.offset * bytes};
    for (const Size& stride : view.strides) strides.push_back(stride * bytes);
  }

  Address address;
  std::vector<Size> strides;
};

// The address of a product's scales, which follow operand `codes` if it has
// any, and the bytes between their panels.
std::pair<Argument, Size> ScalesOf(lower::Writer& writer,
                                   const ir::Node& product, size_t codes) {
  if (product.operands.size() == codes + 1) return {Size(0), 0};
  const ByteView view(writer, product.operands[codes + 1], {1, 1, 1},
                      {format::kPanelWidth, 1});
  return {view.address, view.strides[0]};
}

void AddNarrow(lower::Writer& writer, const ir::Node& product,
               NamedArguments& values) {
  const DType left = writer.graph().TypeOf(product.operands[0]).dtype;
  const DType right = writer.graph().TypeOf(product.operands[1]).dtype;
  Argument multiply = Size(0);
  if (right != DType::kF32) {
    const Library kernel =
        left == DType::kU8 ? Library::kMultiplyBytes : Library::kMultiplyNarrow;
    multiply = codegen::KernelAddress{KernelOf(writer, kernel, right)};
  }
  const auto [scales, stride] = ScalesOf(writer, product, 1);
  values.insert(values.end(), {{"narrow.multiply", multiply},
                               {"narrow.scales", scales},
                               {"narrow.scales_panel", stride}});
}

// A product's launch, but for its `multiply`, `result` and `epilogue`.
struct PartialLaunch {
  int kernel;
  const ArgumentStruct& fields;
  NamedArguments values;
  std::vector<Argument> leading;  // What comes before the fields.
};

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

PartialLaunch StartMatmul(lower::Writer& writer, const ir::Node& product) {
  const codegen::Graph& graph = writer.graph();
  const Shape& left = graph.TypeOf(product.operands[0]).shape;
  const int batch_rank = graph.TypeOf(product.operands[1]).rank() - 3;
  const int outer = std::max(batch_rank - 1, 0);
  const int inner = batch_rank - outer;
  const int row_axes = static_cast<int>(left.size()) - 1 - batch_rank;
  const ByteView a(writer, product.operands[0], {outer, inner, row_axes, 1},
                   {1});
  const ByteView b(writer, product.operands[1], {outer, inner, 1, 1, 1},
                   {format::kPanelWidth, 1});
  // While a product ends, it fetches the first weights of the next.
  const int kernel = KernelOf(writer, Library::kMatmul);
  const lower::BufferKind kind =
      writer.procedure().buffers[b.address.buffer].kind;
  if (lower::Launch* earlier = writer.LastLaunchOf(kernel);
      earlier != nullptr && b.address.bytes.is_constant() &&
      (kind == lower::BufferKind::kWeight ||
       kind == lower::BufferKind::kDerived)) {
    earlier->arguments[MatmulArguments().PositionOf("following")] = b.address;
  }
  const auto rows = left.begin() + batch_rank;
  NamedArguments values = {
      {"outer_batches", ir::Product({left.begin(), rows - inner})},
      {"inner_batches", ir::Product({rows - inner, rows})},
      {"rows", ir::Product({rows, left.end() - 1})},
      {"columns", graph.TypeOf(product.result()).shape.back()},
      {"depth", left.back()},
      {"a", a.address},
      {"a_outer", a.strides[0]},
      {"a_inner", a.strides[1]},
      {"a_row", a.strides[2]},
      {"b", b.address},
      {"b_outer", b.strides[0]},
      {"b_inner", b.strides[1]},
      {"b_panel", b.strides[2]},
      {"following", b.address}};
  AddNarrow(writer, product, values);
  return {kernel, MatmulArguments(), std::move(values)};
}

PartialLaunch StartPlainMatmul(lower::Writer& writer, const ir::Node& product) {
  const auto& [dtype, left] = writer.graph().TypeOf(product.operands[0]);
  const ir::Type& right = writer.graph().TypeOf(product.operands[1]);
  const int batch_rank = right.rank() - 2;
  const int row_axes = static_cast<int>(left.size()) - 1 - batch_rank;
  const View a =
      writer.Strided(product.operands[0], {batch_rank, row_axes, 1}, {1});
  const View b = writer.Strided(product.operands[1], {batch_rank, 1, 1}, {});
  const auto rows = left.begin() + batch_rank;
  return {KernelOf(writer, Library::kPlainMatmul, dtype),
          PlainMatmulArguments(),
          {{"batches", ir::Product({left.begin(), rows})},
           {"rows", ir::Product({rows, left.end() - 1})},
           {"columns", right.shape.back()},
           {"depth", left.back()},
           {"a", AddressOf(a, dtype)},
           {"a_batch", a.strides[0]},
           {"a_row", a.strides[1]},
           {"b", AddressOf(b, dtype)},
           {"b_batch", b.strides[0]},
           {"b_row", b.strides[1]},
           {"b_column", b.strides[2]}}};
}

// How many pixels or patches a thread prepares at once, and the floats it
// needs. `filters` has the channels of all the groups, and a window is at most
// `runs` runs of memory.
std::pair<Size, Size> ConvolutionScratch(const Shape& filters, const Size& runs,
                                         Library kernel) {
  if (kernel == Library::kDepthwiseConvolution) {
    constexpr int64_t kRows = 28;
    return {kRows, kRows * kStrip + format::kPanelWidth};
  }
  if (kernel == Library::kWinograd) {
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
  return {rows, rows * (depth + kStrip) + 2 * runs + 2 * format::kPanelWidth};
}

// The block of narrow filters that a thread has widened: its kWidenedFloats.
int64_t WidenedFloats(bool winograd) {
  return winograd ? 16 * (64 * 64 + 16) : 512 * 64;
}

codegen::KernelAddress AddEpilogue(lower::Writer& writer,
                                   const codegen::KernelBody& epilogue) {
  return {writer.kernels().Add({epilogue.name, EpilogueSource(epilogue)})};
}

// The arguments with which a depthwise convolution computes its own image,
// `value`, and the memory for the lines that it keeps of that.
std::pair<std::vector<Argument>, Address> Expand(lower::Writer& writer,
                                                 const ir::Node& convolution,
                                                 ir::Value value) {
  const codegen::Graph& graph = writer.graph();
  const ir::Node& product = *graph.schedule.product[value];
  const ir::Type& left = graph.TypeOf(product.operands[0]);
  const View a = writer.Strided(product.operands[0], {left.rank() - 1, 1}, {1});
  const View b =
      writer.Strided(product.operands[1], {1, 1, 1}, {format::kPanelWidth, 1});
  const Shape& image = graph.TypeOf(convolution.operands[0]).shape;
  const Size& taps = graph.TypeOf(convolution.operands[1]).shape[2];
  const Size lines = ir::Min((taps - 1) * convolution.sizes[2] + 1, image[1]);
  const Size stride = lines * image[2] * kStrip + format::kPanelWidth;
  const int rings =
      writer.NewBuffer({DType::kF32, {ir::ThreadCount(), stride}});
  const codegen::KernelBody epilogue =
      codegen::WriteEpilogue(graph, value, product, codegen::kNoBuffer);
  std::vector<Argument> arguments =
      ExpansionArguments().Bind({{"convolution", Size(0)},
                                 {"ring_stride", stride},
                                 {"depth", left.shape.back()},
                                 {"a", AddressOf(a)},
                                 {"a_row", a.strides[0]},
                                 {"b", AddressOf(b)},
                                 {"b_panel", b.strides[0]},
                                 {"epilogue", AddEpilogue(writer, epilogue)}},
                                epilogue.arguments);
  arguments[ExpansionArguments().PositionOf("convolution")] =
      Size(std::ssize(arguments));
  return {std::move(arguments), Address{rings, 0}};
}

PartialLaunch StartConvolution(lower::Writer& writer, const ir::Node& node) {
  const codegen::Graph& graph = writer.graph();
  const Shape& input = graph.TypeOf(node.operands[0]).shape;
  const Shape& filters = graph.TypeOf(node.operands[1]).shape;
  const Shape& output = graph.TypeOf(node.result()).shape;
  const ir::Type& panels = graph.TypeOf(node.operands[2]);
  const bool winograd = node.text == ir::kWinograd;
  Library kernel = winograd ? Library::kWinograd : Library::kDirectConvolution;
  if (node.text == ir::kDepthwise) kernel = Library::kDepthwiseConvolution;
  const int64_t groups = ir::GroupsOf(graph.function, node);
  const bool is_narrow = panels.dtype != DType::kF32;
  const auto [scales, scales_panel] = ScalesOf(writer, node, 2);
  const auto stored = [&](int operand) {
    return Address{writer.Materialize(node.operands[operand]), 0};
  };
  const std::optional<ir::Value> expansion =
      graph.schedule.expansion[node.result()];
  auto [leading, pixels] = expansion
                               ? Expand(writer, node, *expansion)
                               : std::pair(std::vector<Argument>(), stored(0));
  NamedArguments values = {
      {"images", input[0]},
      {"channels", input[3]},
      {"columns", output[3]},
      {"group_channels", filters[1]},
      {"group_columns", ir::FloorDiv(output[3], groups)},
      {"input", pixels},
      {"filters", winograd && !is_narrow ? Argument(stored(1)) : Size(0)},
      {"panels", stored(2)},
      {"panel_bytes", panels.shape[panels.rank() - 2] * format::kPanelWidth *
                          DTypeBytes(panels.dtype)},
      {"scales", scales},
      {"scales_panel", scales_panel}};
  for (int axis = 0; const char* name : {"y", "x"}) {
    values.insert(values.end(),
                  {{Cat(name, ".input"), input[1 + axis]},
                   {Cat(name, ".output"), output[1 + axis]},
                   {Cat(name, ".taps"), filters[2 + axis]},
                   {Cat(name, ".stride"), node.sizes[axis]},
                   {Cat(name, ".dilation"), node.sizes[2 + axis]},
                   {Cat(name, ".padding"), node.sizes[4 + axis]}});
    ++axis;
  }
  const bool joins_taps = groups == 1 && node.sizes[3] == 1;
  const auto [rows, floats] =
      ConvolutionScratch({filters[0], input[3], filters[2], filters[3]},
                         filters[2] * (joins_taps ? 1 : filters[3]), kernel);
  const Size stride =
      ir::CeilDiv(floats, format::kPanelWidth) * format::kPanelWidth +
      (is_narrow ? WidenedFloats(winograd) : 0);
  const int scratch =
      writer.NewBuffer({DType::kF32, {ir::ThreadCount(), stride}});
  values.insert(values.end(), {{"block_rows", rows},
                               {"scratch", Address{scratch, 0}},
                               {"scratch_stride", stride}});
  if (expansion) kernel = Library::kExpandedDepthwise;
  return {
      writer.kernels().Add(SourceOf(kernel, panels.dtype, ir::FoldOf(node))),
      ConvolutionArguments(), std::move(values), std::move(leading)};
}

// `strides` are in the order of a query's axes.
void AddOperand(const char* name, const Argument& data,
                const std::vector<Size>& strides, NamedArguments& values) {
  values.insert(values.end(), {{Cat(name, ".data"), data},
                               {Cat(name, ".batch"), strides[0]},
                               {Cat(name, ".position"), strides[1]},
                               {Cat(name, ".head"), strides[2]}});
}

}  // namespace

void CallProduct(lower::Writer& writer, const ir::Node& product,
                 ir::Value value, int target) {
  const bool is_plain = product.op == ir::Op::kMatmul;
  const auto start =
      product.op == ir::Op::kConvolution ? StartConvolution : StartMatmul;
  auto [kernel, fields, values, arguments] =
      (is_plain ? StartPlainMatmul : start)(writer, product);
  const codegen::KernelBody epilogue =
      codegen::WriteEpilogue(writer.graph(), value, product, target);
  if (!is_plain) {
    const bool is_f32 = writer.graph().TypeOf(value).dtype == DType::kF32;
    values.emplace_back("multiply", Multiply(writer));
    values.emplace_back("result",
                        is_f32 ? Argument(Address{target, 0}) : Size(0));
  }
  values.emplace_back("epilogue", AddEpilogue(writer, epilogue));
  std::ranges::copy(fields.Bind(values, epilogue.arguments),
                    std::back_inserter(arguments));
  writer.Append({lower::Launch{kernel, std::move(arguments)}});
}

void CallInFusedLoop(lower::Writer& writer, FusedLoop& loop,
                     const ir::Node& product, ir::Value value, int target) {
  if (product.op == ir::Op::kMatmul) throw lower::RowsAreNeededTogether();
  const ir::Type& left = writer.graph().TypeOf(product.operands[0]);
  const Size& columns = writer.graph().TypeOf(value).shape.back();
  const Size& depth = left.shape.back();
  const ByteView a(writer, product.operands[0], {left.rank() - 1, 1}, {1});
  const ByteView b(writer, product.operands[1], {1, 1, 1},
                   {format::kPanelWidth, 1});
  NamedArguments values = {
      {"rows", ir::Product({left.shape.begin(), left.shape.end() - 1})},
      {"columns", columns},
      {"depth", depth},
      {"a", a.address},
      {"a_row", a.strides[0]},
      {"b", b.address},
      {"b_panel", b.strides[0]},
      {"multiply", Multiply(writer)}};
  AddNarrow(writer, product, values);
  const codegen::KernelBody epilogue =
      codegen::WriteEpilogue(writer.graph(), value, product, target);
  writer.Append({loop.Product(
      columns * depth, StepProductArguments().Bind(values, epilogue.arguments),
      epilogue)});
}

void CallWinogradPanels(lower::Writer& writer, const ir::Node& node,
                        int target) {
  const Shape& filters = writer.graph().TypeOf(node.operands[0]).shape;
  const NamedArguments values = {
      {"count", filters[0]},
      {"channels", filters[1]},
      {"source", Address{writer.Materialize(node.operands[0]), 0}},
      {"target", Address{target, 0}}};
  writer.Append({lower::Launch{KernelOf(writer, Library::kWinogradPanels),
                               WinogradPanelsArguments().Bind(values)}});
}

void CallAttention(lower::Writer& writer, const ir::Node& attention,
                   int target) {
  const codegen::Graph& graph = writer.graph();
  const Shape& q = graph.TypeOf(attention.operands[0]).shape;
  const auto& [cached, v] = graph.TypeOf(attention.operands[2]);
  const auto scale =
      static_cast<float>(ir::ParseNumber(attention.text).value());
  const int form = attention.Literal(0);
  NamedArguments values = {
      {"batches", q[0]},
      {"queries", q[1]},
      {"heads", q[2]},
      {"group", v[2].is_constant() && q[2].is_constant()
                    ? ir::FloorDiv(q[2], ir::Max(v[2], 1))
                    : Size(1)},
      {"keys", v[1]},
      {"key_width", q[3]},
      {"value_width", v[3]},
      {"causal", Size(form == 1 ? 1 : 0)},
      {"is_softmax", Size(form >= ir::kSoftmaxOfBiased ? 1 : 0)},
      {"bias_replaces", Size(form == ir::kSoftmaxOfReplaced ? 1 : 0)},
      {"scale_bits", Size(std::bit_cast<uint32_t>(scale))},
      {"out", Address{target, 0}}};
  for (int i = 0; const char* name : {"q", "k", "v"}) {
    const ir::Value operand = attention.operands[i++];
    const View view = writer.Strided(operand, {1, 1, 1, 1}, {1});
    AddOperand(name, AddressOf(view, graph.TypeOf(operand).dtype), view.strides,
               values);
  }
  if (const auto operand = AttentionBias(graph.function, attention)) {
    View bias = BiasView(writer, *operand);
    std::swap(bias.strides[1], bias.strides[2]);  // Its heads come first.
    AddOperand("bias", AddressOf(bias), bias.strides, values);
  } else {
    AddOperand("bias", Size(0), {0, 0, 0}, values);
  }
  if (const auto operand = AttentionEnds(graph.function, attention)) {
    const View ends = writer.Strided(*operand, {1, 1}, {});
    AddOperand("ends", AddressOf(ends, DType::kI64),
               {ends.strides[0], ends.strides[1], 0}, values);
  } else {
    AddOperand("ends", Size(0), {0, 0, 0}, values);
  }
  values.emplace_back("multiply", Multiply(writer));
  writer.Append({lower::Launch{KernelOf(writer, Library::kAttention, cached),
                               AttentionArguments().Bind(values)}});
}

void CallFft(lower::Writer& writer, const ir::Node& fft, int target) {
  const ir::Type& source = writer.graph().TypeOf(fft.operands[0]);
  const Shape& result = writer.graph().TypeOf(fft.result()).shape;
  const Shape& signal = fft.sizes[0] == 1 ? result : source.shape;
  const ByteView rows(writer, fft.operands[0], {1, 2}, {1});
  // Two rows of the padded length, each with a vector to spare.
  const Size stride = ir::CeilDiv(5 * signal[1], 8) * 8 + 32;
  const int scratch = writer.NewBuffer(
      {source.dtype, {ir::Min(ir::ThreadCount(), signal[0]), stride, 2}});
  const NamedArguments values = {
      {"length", signal[1]},
      {"is_real", Size(signal[2] == 1 ? 1 : 0)},
      {"is_inverse", fft.sizes[0]},
      {"rows", signal[0]},
      {"source", rows.address},
      {"source_row", rows.strides[0]},
      {"tables", Address{writer.Materialize(fft.operands[1]), 0}},
      {"target", Address{target, 0}},
      {"scratch", Address{scratch, 0}},
      {"scratch_stride", stride}};
  writer.Append({lower::Launch{KernelOf(writer, Library::kFft, source.dtype),
                               FftArguments().Bind(values)}});
}

void CallFftTables(lower::Writer& writer, const ir::Node& node, int target) {
  const DType dtype = writer.graph().TypeOf(node.result()).dtype;
  // Four rows of the padded length.
  const int scratch = writer.NewBuffer({DType::kF64, {10 * node.sizes[0], 2}});
  const NamedArguments values = {{"length", node.sizes[0]},
                                 {"is_real", node.sizes[1]},
                                 {"is_inverse", node.sizes[2]},
                                 {"target", Address{target, 0}},
                                 {"scratch", Address{scratch, 0}}};
  writer.Append({lower::Launch{KernelOf(writer, Library::kFftTables, dtype),
                               FftTablesArguments().Bind(values)}});
}

}  // namespace ingot::cpu
