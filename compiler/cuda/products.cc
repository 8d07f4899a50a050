#include "compiler/cuda/products.h"

#include <functional>

#include "compiler/base/text.h"
#include "compiler/codegen/scalar_ops.h"
#include "compiler/cuda/lambda.h"

namespace ingot::cuda {
namespace {

using codegen::Graph;
using codegen::Unflatten;
using ir::Op;
using ir::Shape;
using ir::Size;
using ir::Value;

constexpr int64_t kSmallTile = 16;
constexpr int64_t kMediumTile = 32;
constexpr int64_t kLargeTile = 128;
// With fewer large tiles than this, much of a GPU would idle.
constexpr int64_t kFewestLargeTiles = 64;

constexpr std::string_view kTiles =
#include "compiler/cuda/tiles.quoted.inc"
    ;
constexpr std::string_view kAttention =
#include "compiler/cuda/attention.quoted.inc"
    ;

// From a lambda's coordinates to the index of a value.
using Placement = std::function<Index(const Index&)>;

Index Same(const Index& index) { return index; }

void WriteReader(Nest& nest, const std::string& name, const Graph& graph,
                 Value value, const Shape& extents, int wide_axis,
                 const Placement& place) {
  const Lambda lambda(nest, name, extents, wide_axis);
  const std::string element =
      nest.Evaluate(value, place(lambda.coordinates())).text;
  nest.tree.Add(lambda.span().outer,
                Cat("Wide<", DTypeName(graph.TypeOf(value).dtype), "> group;"));
  nest.tree.Add(lambda.span().inner,
                Cat("group.at[", lambda.Lane(), "] = ", element, ";"));
  lambda.Close("return group;");
}

// The lambda `finish`, which stores `value`, given 4 neighbours of `source`.
void WriteFinisher(Nest& nest, const Graph& graph, Value source, Value value,
                   int target, const Shape& extents, const Placement& place) {
  const int last = static_cast<int>(extents.size()) - 1;
  const Lambda lambda(nest, "finish", extents, last, "Wide<f32> sums");
  Scope* const inner = lambda.span().inner;
  if (!IsMultiple(extents.back(), kWide)) {
    nest.tree.Add(inner, Cat("if (x", last, " + ", lambda.Lane(),
                             " >= ", nest.Spell(extents.back()), ") break;"));
  }
  nest.Assume(source, nest.tree.Define(inner, "f32",
                                       Cat("sums.at[", lambda.Lane(), "]")));
  const ir::Type& type = graph.TypeOf(value);
  const Index index = place(lambda.coordinates());
  const std::string result = nest.Evaluate(value, index).text;
  lambda.Close(nest.Store(lambda.span(),
                          {target, 0, codegen::ContiguousStrides(type.shape)},
                          type.dtype, index, result));
}

// Finds whether an operand's neighbours in memory lie across its depth.
class StrideSurvey : public Nest {
 public:
  StrideSurvey(const Graph& graph, Value value, const Shape& extents,
               const Placement& place)
      : Nest(graph) {
    for (const Size& extent : extents) {
      coordinates_.push_back(Bind(tree.root(), "0", extent));
    }
    Evaluate(value, place(coordinates_));
  }

  bool lies_across = false;

 private:
  codegen::Scalar Compute(Value value, const Index& index) override {
    if (graph_.buffer[value] != codegen::kNoBuffer) {
      const Size offset = codegen::Offset(
          index, codegen::ContiguousStrides(graph_.TypeOf(value).shape));
      lies_across = HasUnitStride(offset, coordinates_[1]) &&
                    !HasUnitStride(offset, coordinates_[2]);
    }
    return Nest::Compute(value, index);
  }

  Index coordinates_;
};

// Returns the template argument that says how the reader's groups lie.
const char* WriteOperand(Nest& nest, const std::string& name,
                         const Graph& graph, Value value, const Shape& extents,
                         const Placement& place) {
  const bool across = StrideSurvey(graph, value, extents, place).lies_across;
  WriteReader(nest, name, graph, value, extents, across ? 1 : 2, place);
  return across ? "false" : "true";
}

const char* FormatOf(DType dtype) {
  if (dtype == DType::kF32) return "Format::kF32";
  return dtype == DType::kF16 ? "Format::kF16" : "Format::kBf16";
}

}  // namespace

bool IsCheapToRead(const Graph& graph, Value value) {
  while (graph.buffer[value] == codegen::kNoBuffer) {
    const ir::Node& node = *graph.schedule.definition[value];
    if (node.kind() == ir::OpKind::kLeaf) return true;
    if (node.kind() != ir::OpKind::kMovement && node.op != Op::kPad &&
        node.op != Op::kCast) {
      return false;
    }
    value = node.operands[0];
  }
  return true;
}

ProductSizes::ProductSizes(const Graph& graph, const ir::Node& product) {
  const Shape& left = graph.TypeOf(product.operands[0]).shape;
  const Shape& right = graph.TypeOf(product.operands[1]).shape;
  const auto first_row_axis = left.begin() + std::ssize(right) - 2;
  batch_axes = {left.begin(), first_row_axis};
  row_axes = {first_row_axis, left.end() - 1};
  batch = ir::Product(batch_axes);
  rows = ir::Product(row_axes);
  columns = graph.TypeOf(product.result()).shape.back();
  depth = left.back();
}

std::vector<Choice> ProductKernels(const Graph& graph, const ir::Node& product,
                                   Value value, int target) {
  const ProductSizes s(graph, product);
  const Shape& result = graph.TypeOf(value).shape;
  const DType dtype = graph.TypeOf(product.operands[0]).dtype;
  Nest nest(graph);
  nest.NoteReach(s.batch * s.rows * s.columns);
  const char* left =
      WriteOperand(nest, "left", graph, product.operands[0],
                   {s.batch, s.rows, s.depth}, [&](const Index& x) {
                     return Joined(Unflatten(x[0], s.batch_axes),
                                   Joined(Unflatten(x[1], s.row_axes), {x[2]}));
                   });
  const char* right =
      WriteOperand(nest, "right", graph, product.operands[1],
                   {s.batch, s.columns, s.depth}, [&](const Index& x) {
                     return Joined(Unflatten(x[0], s.batch_axes), {x[2], x[1]});
                   });
  WriteFinisher(nest, graph, product.result(), value, target,
                {s.batch, s.rows, s.columns}, [&](const Index& x) {
                  return Joined(Unflatten(x[0] * s.rows + x[1],
                                          {result.begin(), result.end() - 1}),
                                {x[2]});
                });
  const std::string sizes =
      Join({nest.Spell(s.rows), nest.Spell(s.columns), nest.Spell(s.depth)});
  const Part common = nest.Finish();

  const auto tiles = [&](int64_t side) {
    return s.batch * ir::CeilDiv(s.rows, side) * ir::CeilDiv(s.columns, side);
  };
  const auto at_most = [](const Size& a, const Size& b) {
    return ir::Apply(ir::AtomKind::kLe, a, b);
  };
  const Size narrowest = ir::Min(s.rows, s.columns);
  std::vector<Choice> choices;
  for (const auto& [side, condition] :
       {std::pair(kSmallTile, at_most(narrowest, kSmallTile)),
        std::pair(kLargeTile,
                  at_most(kLargeTile / 2, narrowest) *
                      at_most(kFewestLargeTiles, tiles(kLargeTile))),
        std::pair(kMediumTile, Size(1))}) {
    if (condition == 0) continue;
    Part part = common;
    part.name = Cat("matmul_", side, "_", common.name);
    part.text += Cat("  multiply_tiles<", side, ", ", DTypeName(dtype), ", ",
                     FormatOf(dtype), ", ", left, ", ", right, ">(", sizes,
                     ", left, right, finish);\n");
    choices.push_back({condition, KernelOf(part, tiles(side), kTiles)});
    if (condition == 1) break;
  }
  return choices;
}

Kernel AttentionKernel(const Graph& graph, const ir::Node& attention,
                       int target) {
  constexpr int64_t kQueriesPerBlock = 32;
  const std::vector<Value>& operands = attention.operands;
  const Shape& query = graph.TypeOf(operands[0]).shape;
  const Shape& value = graph.TypeOf(operands[2]).shape;
  Nest nest(graph);
  for (int i = 0; const char* name : {"query", "key", "value"}) {
    WriteReader(nest, name, graph, operands[i], graph.TypeOf(operands[i]).shape,
                3, Same);
    ++i;
  }
  const Lambda bias(nest, "bias", {query[0], query[2], query[1], value[1]});
  bias.Close(Cat("return ",
                 operands.size() == 4
                     ? nest.Evaluate(operands[3], bias.coordinates()).text
                     : "0.0F",
                 ";"));
  WriteFinisher(nest, graph, attention.result(), attention.result(), target,
                graph.TypeOf(attention.result()).shape, Same);
  const auto padded = [](const Size& width) {
    return (ir::RangeOf(width).high + 31) / 32 * 32;
  };
  const std::string sizes =
      Join({nest.Spell(query[2]), nest.Spell(query[1]), nest.Spell(value[1]),
            nest.Spell(query[3]), nest.Spell(value[3])});
  nest.tree.Add(nest.tree.root(),
                Cat("attend<", padded(query[3]), ", ", padded(value[3]), ", ",
                    attention.sizes[0] == 1 ? "true" : "false", ">(", sizes,
                    ", ", codegen::Literal(DType::kF32, attention.text),
                    ", query, key, value, bias, finish);"));
  Part part = nest.Finish();
  part.name = "attention";
  return KernelOf(part,
                  query[0] * query[2] * ir::CeilDiv(query[1], kQueriesPerBlock),
                  kAttention);
}

}  // namespace ingot::cuda
