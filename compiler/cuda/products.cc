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

Size TileCount(const ProductSizes& s, int64_t side) {
  return s.batch * ir::CeilDiv(s.rows, side) * ir::CeilDiv(s.columns, side);
}

// 1 or 0.
Size Fits(const TileRule& rule, const ProductSizes& s) {
  const Size narrowest = ir::Min(s.rows, s.columns);
  Size fits = 1;
  const auto require_at_most = [&](const Size& a, const Size& b) {
    fits = fits * ir::Apply(ir::AtomKind::kLe, a, b);
  };
  if (rule.least) require_at_most(*rule.least, narrowest);
  if (rule.most) require_at_most(narrowest, *rule.most);
  if (rule.large_tiles) {
    require_at_most(*rule.large_tiles, TileCount(s, kLargeTile));
  }
  return fits;
}

}  // namespace

bool IsCheapToRead(const Graph& graph, Value value) {
  while (graph.buffer[value] == codegen::kNoBuffer) {
    const ir::Node& node = *graph.schedule.definition[value];
    if (node.kind() == ir::OpKind::kLeaf || node.op == Op::kDequantize)
      return true;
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
                                   Value value, int target,
                                   const TileTable& table) {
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

  std::vector<Choice> choices;
  for (const TileRule& rule : table) {
    if (rule.is_half != (dtype != DType::kF32)) continue;
    const Size condition = Fits(rule, s);
    if (condition == 0) continue;
    Part part = common;
    part.name = Cat("matmul_", rule.side, "_", common.name);
    part.blocks_per_sm = rule.blocks;
    part.can_use_tf32 = true;
    part.text += Cat("  multiply_tiles<", rule.side, ", ", DTypeName(dtype),
                     ", ", FormatOf(dtype), ", ", left, ", ", right, ">(",
                     sizes, ", left, right, finish);\n");
    choices.push_back({condition, KernelOf(part, TileCount(s, rule.side),
                                           Cat(Formats(), kTiles))});
    if (condition == 1) break;
  }
  return choices;
}

}  // namespace ingot::cuda
