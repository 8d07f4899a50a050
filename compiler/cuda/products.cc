#include "compiler/cuda/products.h"

#include "compiler/base/text.h"
#include "compiler/cuda/operands.h"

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
    choices.push_back(
        {condition, KernelOf(part, tiles(side), Cat(Formats(), kTiles))});
    if (condition == 1) break;
  }
  return choices;
}

}  // namespace ingot::cuda
