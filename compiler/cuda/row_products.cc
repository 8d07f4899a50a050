#include "compiler/cuda/row_products.h"

#include <optional>

#include "compiler/base/text.h"

namespace ingot::cuda {
namespace {

using codegen::Graph;
using ir::Op;
using ir::Value;

constexpr int64_t kOwnColumns = 16;  // As in the source.
// A longer row is quicker to read than to compute in every block.
constexpr int64_t kLongestComputedRow = 8192;

constexpr std::string_view kRowProduct =
#include "compiler/cuda/row_product.quoted.inc"
    ;

const ir::Node* DefinedBy(const Graph& graph, Value value, Op op) {
  if (graph.buffer[value] != codegen::kNoBuffer) return nullptr;
  const ir::Node* node = graph.schedule.definition[value];
  return node->op == op ? node : nullptr;
}

// As [columns, depth].
Operand MatrixOf(const Graph& graph, Value value) {
  const ir::Shape& shape = graph.TypeOf(value).shape;
  Operand matrix{value,
                 {shape[1], shape[0]},
                 [](const Index& x) { return Index{x[1], x[0]}; },
                 1};
  if (LiesAlong(graph, matrix, 0)) matrix.wide_axis = 0;
  return matrix;
}

// A right operand as it is stored.
struct Weights {
  Operand chunks;
  std::optional<Value> scales;
};

std::optional<Weights> WeightsOf(const Graph& graph, Value value) {
  if (graph.TypeOf(value).rank() != 2) return std::nullopt;
  if (const ir::Node* cast = DefinedBy(graph, value, Op::kCast)) {
    const DType from = graph.TypeOf(cast->operands[0]).dtype;
    if (ir::TypeSetOf(from) != ir::kStorageFloats ||
        graph.TypeOf(value).dtype != DType::kF32) {
      return std::nullopt;
    }
    value = cast->operands[0];
  }
  std::optional<Value> scales;
  if (const ir::Node* node = DefinedBy(graph, value, Op::kDequantize)) {
    value = node->operands[0];
    scales = node->operands[1];
  }
  if (!IsCheapToRead(graph, value)) return std::nullopt;
  const Operand chunks = MatrixOf(graph, value);
  if (!HasChunks(graph, chunks) || (scales && chunks.wide_axis != 0))
    return std::nullopt;
  return Weights{chunks, scales};
}

// All of a block's threads share its reductions, before the lambda.
void WriteRow(Nest& nest, const Graph& graph, const ir::Node& product) {
  const ProductSizes s(graph, product);
  nest.ShareReductions(nest.tree.root(), kThreads);
  const auto place = [&](const Index& x) {
    return Joined(Index(s.row_axes.size(), 0), x);
  };
  WriteReader(nest, "left", graph, {product.operands[0], {s.depth}, place});
}

}  // namespace

ir::Size IsRowProduct(const Graph& graph, const ir::Node& product) {
  const ProductSizes s(graph, product);
  const ir::Size has_one_row = ir::Apply(ir::AtomKind::kEq, s.rows, 1);
  if (has_one_row == 0 || !WeightsOf(graph, product.operands[1])) return 0;
  return has_one_row * ir::Apply(ir::AtomKind::kLt, 0, s.depth);
}

bool CanComputeRow(const Graph& graph, const ir::Node& product) {
  if (IsCheapToRead(graph, product.operands[0])) return true;
  if (!ir::ProvablyAtMost(ProductSizes(graph, product).depth,
                          kLongestComputedRow))
    return false;
  Nest trial(graph);
  WriteRow(trial, graph, product);
  return !trial.reduces_alone();
}

Part RowPart(const Graph& graph, const lower::Product& product) {
  const ir::Node& node = *product.node;
  const ProductSizes s(graph, node);
  const auto [chunks, scales] =
      WeightsOf(graph, node.operands[1]).value_or(Weights{});
  const DType stored = graph.TypeOf(chunks.value).dtype;
  Nest nest(graph);
  WriteLocator(nest, "right", graph, chunks);
  std::string weights = stored == DType::kI8 ? "Int8" : "Int4";
  if (scales) {
    Operand matrix = MatrixOf(graph, *scales);
    matrix.wide_axis = 0;
    WriteReader(nest, "scales", graph, matrix);
    weights += "<decltype(scales)>{scales}";
  } else {
    weights = Cat("Floats<", DTypeName(stored), ", ", FormatOf(stored), ", ",
                  chunks.wide_axis == 1 ? "true" : "false", ">()");
  }
  Scope* const root = nest.tree.root();
  const std::string columns = nest.Spell(s.columns);
  nest.tree.Add(root, codegen::Call{"RowProduct product",
                                    {weights, "right", "block", columns,
                                     nest.Spell(s.depth)}});
  WriteRow(nest, graph, node);
  WriteEpilogue(nest, graph, product);
  nest.tree.Add(
      root,
      codegen::Call{Cat("product.Run<",
                        FormatOf(graph.TypeOf(node.operands[0]).dtype), ">"),
                    {"left", "finish"}});
  Part part = nest.Finish();
  part.name = "matmul_row_" + part.name;
  part.library = Cat(Slabs(), kRowProduct);
  part.blocks = ir::CeilDiv(s.columns, kOwnColumns);
  part.blocks_per_sm = "2";
  return part;
}

}  // namespace ingot::cuda
