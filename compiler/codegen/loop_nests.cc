#include "compiler/codegen/loop_nests.h"

#include <algorithm>
#include <variant>

#include "compiler/base/text.h"
#include "compiler/codegen/evaluator.h"
#include "compiler/codegen/row_stages.h"
#include "compiler/codegen/scalar_ops.h"
#include "compiler/ir/type_rules.h"

namespace ingot::codegen {
namespace {

using ir::Node;
using ir::Op;
using ir::Shape;
using ir::Size;
using ir::Value;

constexpr int64_t kColumnsPerTile = 128;
constexpr int64_t kLinesPerTile = 32;
constexpr int64_t kMostScalarLines = 7;
constexpr int64_t kLongestStagedRow = 512;

Index Joined(Index first, const Index& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// A kernel whose outermost loop runs `count` times.
struct Nest {
  Nest(const Graph& graph, const Size& count)
      : evaluator(graph, tree),
        count(count),
        outer(tree.Open(tree.root(), count, "begin", "end")) {}

  void Store(Scope* scope, const View& target, DType dtype, const Index& index,
             const Expression& value) {
    const Scalar element = tree.Element(
        target.buffer, dtype, target.offset + Offset(index, target.strides));
    tree.Add(scope, Assignment{element.text, value});
  }

  KernelBody Finish(const Shape& written, NestOptions options) {
    if (in_stages) {
      CloseInStages(tree, outer);
    } else {
      tree.Close(outer);
    }
    KernelBody body = tree.Finish(options.first_argument);
    body.name = evaluator.Summary();
    // Loads are hoisted out of loops, so an empty result must run nothing.
    body.count = count * ir::Min(ir::Product(written), 1);
    return body;
  }

  LoopTree tree;
  Evaluator evaluator;
  Size count;
  Scope* outer;
  bool in_stages = false;
};

bool HasLoop(const Scope& scope) {
  return std::ranges::any_of(scope.statements, [](const Statement& each) {
    return std::holds_alternative<Block>(each.action);
  });
}

// One loop over the axes before `split` and one over the rest. Gives nothing if
// `strict` and the inner loop would have to take its index apart.
std::optional<KernelBody> WriteRows(const Graph& graph, Value value,
                                    const View& target, int split, bool strict,
                                    NestOptions options) {
  const ir::Type& type = graph.TypeOf(value);
  const Shape rows(type.shape.begin(), type.shape.begin() + split);
  const Shape columns(type.shape.begin() + split, type.shape.end());
  const bool has_rows = ir::Product(rows) != 1;
  Nest nest(graph, ir::Product(has_rows ? rows : columns));
  Scope* inner =
      has_rows ? nest.tree.Open(nest.outer, ir::Product(columns)) : nest.outer;
  const Index index = Joined(Unflatten(nest.outer->variable, rows),
                             Unflatten(inner->variable, columns));
  nest.Store(inner, target, type.dtype, index,
             {nest.evaluator.Evaluate(value, index).text});
  if (strict && nest.tree.Divides(inner)) return std::nullopt;
  // Each result has a reduction of its own, so threads may as well share them
  // all.
  if (has_rows && !strict && HasLoop(*inner) && !HasLoop(*nest.outer)) {
    return WriteRows(graph, value, target, 0, false, options);
  }
  nest.in_stages = has_rows && HasLoop(*nest.outer) &&
                   ir::ProvablyAtMost(ir::Product(columns), kLongestStagedRow);
  if (has_rows) nest.tree.Close(inner);
  return nest.Finish(type.shape, options);
}

// For a last axis too short for a vector: the loop runs along the one before,
// at `axis`, and writes all of the last in each turn. Gives nothing if it has
// reductions.
std::optional<KernelBody> WriteInterleaved(const Graph& graph, Value value,
                                           const View& target, int axis,
                                           NestOptions options) {
  const ir::Type& type = graph.TypeOf(value);
  const Shape rows(type.shape.begin(), type.shape.begin() + axis);
  const Shape rest(type.shape.begin() + axis + 1, type.shape.end());
  const bool has_rows = ir::Product(rows) != 1;
  Nest nest(graph, has_rows ? ir::Product(rows) : type.shape[axis]);
  Scope* inner =
      has_rows ? nest.tree.Open(nest.outer, type.shape[axis]) : nest.outer;
  const Index start =
      Joined(Unflatten(nest.outer->variable, rows), {inner->variable});
  for (int64_t i = 0; i < ir::Product(rest).constant(); ++i) {
    const Index index = Joined(start, Unflatten(i, rest));
    nest.Store(inner, target, type.dtype, index,
               {nest.evaluator.Evaluate(value, index).text});
  }
  if (HasLoop(*inner) || HasLoop(*nest.outer) || nest.tree.Divides(inner))
    return std::nullopt;
  if (has_rows) nest.tree.Close(inner);
  return nest.Finish(type.shape, options);
}

// Only the last panel needs its columns clamped, which turns loads to gathers.
KernelBody WriteRaggedPanels(const Graph& graph, const Node& panels,
                             const View& target, NestOptions options) {
  const ir::Type& type = graph.TypeOf(panels.result());
  const Size& width = graph.TypeOf(panels.operands[0]).shape.back();
  const Shape rows(type.shape.begin(), type.shape.end() - 1);
  Nest nest(graph, ir::Product(rows));
  LoopTree& tree = nest.tree;
  const Index row = Unflatten(nest.outer->variable, rows);
  const Size first = row.end()[-2] * format::kPanelWidth;
  for (const bool is_full : {true, false}) {
    Scope* branch = tree.OpenBlock(
        nest.outer, If{Cat(tree.Spell(first + format::kPanelWidth).text,
                           is_full ? " <= " : " > ", tree.Spell(width).text)});
    Scope* lane = tree.Open(branch, format::kPanelWidth);
    const Index index = Joined(row, {lane->variable});
    const Index source = Joined({row.begin(), row.end() - 2},
                                {row.back(), first + lane->variable});
    const Scalar element =
        is_full ? nest.evaluator.Evaluate(panels.operands[0], source)
                : nest.evaluator.Evaluate(panels.result(), index);
    nest.Store(lane, target, type.dtype, index, {element.text});
    nest.evaluator.CloseUpTo(lane, nest.outer);
  }
  return nest.Finish(type.shape, options);
}

// Vectorises across results, which beats walking a strided or a short axis.
bool PrefersColumns(const Graph& graph, const Node& reduction) {
  return !reduction.sizes.empty() &&
         ir::Product(graph.TypeOf(reduction.result()).shape) != 1 &&
         schedule::UnrolledTerms(graph.function, reduction) == 0 &&
         schedule::HasStridedOrShortTerms(graph.function, reduction);
}

// The names of the first column of a tile, and of the one past its last.
std::pair<std::string, std::string> TileEnds(Nest& nest, const Size& tile,
                                             int64_t width,
                                             const Size& columns) {
  LoopTree& tree = nest.tree;
  const std::string first =
      tree.Define(nest.outer, "i64", {tree.Spell(tile * width).text}).text;
  const std::string end = Cat("index_min(", first, " + ", width, ", ",
                              tree.Spell(columns).text, ")");
  return {first, tree.Define(nest.outer, "i64", {end}).text};
}

KernelBody WriteColumns(const Graph& graph, const Node& reduction,
                        const View& target, NestOptions options) {
  const ir::Type& type = graph.TypeOf(reduction.result());
  const int axis = schedule::InnerAxis(type.shape);
  Shape tiles = type.shape;
  tiles[axis] = ir::CeilDiv(type.shape[axis], kColumnsPerTile);
  Nest nest(graph, ir::Product(tiles));
  LoopTree& tree = nest.tree;
  Index index = Unflatten(nest.outer->variable, tiles);
  const auto [first, last] =
      TileEnds(nest, index[axis], kColumnsPerTile, type.shape[axis]);
  tree.Add(nest.outer, Declaration{nest.evaluator.AccumulatorOf(reduction),
                                   {"tile"},
                                   kColumnsPerTile});
  const auto open_columns = [&](Scope* parent, Index& at) {
    Scope* loop = tree.Open(parent, type.shape[axis], first, last);
    loop->trips = parent->trips * ir::Min(type.shape[axis], kColumnsPerTile);
    at[axis] = loop->variable;
    return std::pair(
        loop, Cat("tile[", tree.Spell(at[axis]).text, " - ", first, "]"));
  };
  Index source = index;
  const auto [adding, accumulator] = open_columns(
      nest.evaluator.OpenReduction(reduction, nest.outer, source), source);
  nest.evaluator.Accumulate(reduction, source, adding, accumulator);
  nest.evaluator.CloseUpTo(adding, nest.outer);
  const auto [storing, total] = open_columns(nest.outer, index);
  // Booleans accumulate as bytes, and the least of no bytes is 255.
  const char* const result =
      type.dtype == DType::kBool ? ".Result() != 0" : ".Result()";
  nest.Store(storing, target, type.dtype, index, {total + result});
  tree.Close(storing);
  return nest.Finish(type.shape, options);
}

// A loop whose count is known needs neither a mask nor a test.
Scope* OpenTileColumns(const Graph& graph, const Node& product, LoopTree& tree,
                       Scope* row) {
  constexpr int64_t kTileColumns = 64;
  const Size& columns = graph.TypeOf(product.result()).shape.back();
  const int64_t groups =
      product.op == Op::kConvolution && product.text != ir::kDepthwise
          ? ir::GroupsOf(graph.function, product)
          : 1;
  if (groups == 1 && ir::ProvablyAtMost(columns, kTileColumns))
    return tree.Open(row, columns);
  // A tile holds whole groups, or a part of one.
  const Size each = ir::FloorDiv(columns, groups);
  const bool is_full =
      ir::Mod(columns, kTileColumns) == 0 &&
      (ir::Mod(each, kTileColumns) == 0 || each == 16 || each == 32);
  if (is_full) {
    return tree.Open(row, columns, "tile.column",
                     "tile.column + Tile::kColumns");
  }
  const bool is_ragged = ir::Mod(each, format::kPanelWidth) != 0;
  Scope* column =
      tree.Open(row, columns, "tile.column",
                is_ragged ? "tile.column_end" : "tile.EndOfVectors()");
  column->ragged = is_ragged;
  column->has_whole_vectors = !is_ragged;
  return column;
}

Op Combiner(const Node& node) { return ir::FindOp(node.text).value(); }

void Scatter(const Graph& graph, const Node& node, Nest& nest, Scope* line,
             const View& target, Index index) {
  const ir::Type& type = graph.TypeOf(node.result());
  const int axis = node.Literal(0);
  Expression value{nest.evaluator.Evaluate(node.operands[2], index).text};
  index[axis] = nest.tree.DefineIndex(
      nest.evaluator.Evaluate(node.operands[1], index), type.shape[axis]);
  if (node.text != "set") {
    const Scalar old = nest.tree.Element(target.buffer, type.dtype,
                                         Offset(index, target.strides));
    value = Elementwise(Combiner(node), type.dtype, type.dtype,
                        {old.text, value.text});
  }
  nest.Store(line, target, type.dtype, index, value);
}

// Lines that lie side by side never meet, so they advance together as vectors.
KernelBody ScatterColumns(const Graph& graph, const Node& node,
                          const View& target, NestOptions options) {
  const Shape& walked = graph.TypeOf(node.operands.back()).shape;
  const int axis = node.Literal(0);
  const int inner = schedule::InnerAxis(walked);
  Shape tiles = walked;
  tiles[axis] = 1;
  tiles[inner] = ir::CeilDiv(walked[inner], kLinesPerTile);
  Nest nest(graph, ir::Product(tiles));
  LoopTree& tree = nest.tree;
  Index index = Unflatten(nest.outer->variable, tiles);
  const auto [first, last] =
      TileEnds(nest, index[inner], kLinesPerTile, walked[inner]);
  Scope* line = tree.Open(nest.outer, walked[axis]);
  line->vectorize = false;
  Scope* column = tree.Open(line, walked[inner], first, last);
  column->trips = line->trips * ir::Min(walked[inner], kLinesPerTile);
  index[axis] = line->variable;
  index[inner] = column->variable;
  Scatter(graph, node, nest, column, target, index);
  nest.evaluator.CloseUpTo(column, nest.outer);
  KernelBody body = nest.Finish(walked, options);
  body.name = ir::Info(node.op).name;
  return body;
}

}  // namespace

KernelBody WriteMap(const Graph& graph, Value value, const View& target,
                    NestOptions options) {
  const Shape& shape = graph.TypeOf(value).shape;
  const Node* node = graph.schedule.definition[value];
  if (graph.buffer[value] == kNoBuffer &&
      node->kind() == ir::OpKind::kReduction && PrefersColumns(graph, *node)) {
    return WriteColumns(graph, *node, target, options);
  }
  if (graph.buffer[value] == kNoBuffer && node->op == Op::kPanels &&
      ir::Mod(graph.TypeOf(node->operands[0]).shape.back(),
              format::kPanelWidth) != 0) {
    return WriteRaggedPanels(graph, *node, target, options);
  }
  const int inner_axis = schedule::InnerAxis(shape);
  for (int split = 0; split < inner_axis; ++split) {
    if (shape[split] == 1) continue;
    if (auto body = WriteRows(graph, value, target, split, true, options)) {
      return *std::move(body);
    }
  }
  constexpr int64_t kMostInterleaved = 4;
  if (inner_axis > 0 && shape[inner_axis].is_constant() &&
      shape[inner_axis].constant() <= kMostInterleaved) {
    const int before =
        schedule::InnerAxis({shape.begin(), shape.begin() + inner_axis});
    if (!ir::ProvablyAtMost(shape[before], kMostScalarLines)) {
      if (auto body = WriteInterleaved(graph, value, target, before, options))
        return *std::move(body);
    }
  }
  return *WriteRows(graph, value, target, inner_axis, false, options);
}

KernelBody WriteMapByRows(const Graph& graph, Value value, const View& target,
                          int row_axis) {
  const ir::Type& type = graph.TypeOf(value);
  Nest nest(graph, type.shape[row_axis]);
  Index index(type.shape.size(), 0);
  index[row_axis] = nest.outer->variable;
  Scope* inner = nest.outer;
  for (int axis = 0; axis < type.rank(); ++axis) {
    if (axis == row_axis || type.shape[axis] == 1) continue;
    inner = nest.tree.Open(inner, type.shape[axis]);
    index[axis] = inner->variable;
  }
  nest.Store(inner, target, type.dtype, index,
             {nest.evaluator.Evaluate(value, index).text});
  nest.evaluator.CloseUpTo(inner, nest.outer);
  return nest.Finish(type.shape, {});
}

KernelBody WriteLines(const Graph& graph, const Node& node, int target_buffer,
                      NestOptions options) {
  const ir::Type& type = graph.TypeOf(node.result());
  const ir::Type& walked = graph.TypeOf(node.operands.back());
  const View target{target_buffer, 0, ContiguousStrides(type.shape)};
  const int axis = node.Literal(0);
  Shape lines = walked.shape;
  lines[axis] = 1;
  Nest nest(graph, ir::Product(lines));
  LoopTree& tree = nest.tree;
  Index index = Unflatten(nest.outer->variable, lines);
  Scope* line = tree.Open(nest.outer, walked.shape[axis]);
  line->vectorize = false;
  if (node.op == Op::kArgsort) {
    const Scalar keys =
        tree.Element(graph.buffer[node.operands[0]], walked.dtype,
                     Offset(index, ContiguousStrides(walked.shape)));
    const Scalar order =
        tree.Element(target_buffer, DType::kI64, Offset(index, target.strides));
    const bool fits = DTypeBytes(walked.dtype) <= 4 &&
                      ir::RangeOf(walked.shape[axis]).high <= UINT32_MAX;
    tree.Add(nest.outer,
             Call{Cat("argsort<", node.sizes[1] == 1 ? "true" : "false", ", ",
                      fits ? "true" : "false", ">"),
                  {"&" + keys.text, "&" + order.text,
                   tree.Spell(walked.shape[axis]).text,
                   tree.Spell(type.shape[axis]).text,
                   tree.Spell(target.strides[axis]).text}});
  } else {
    index[axis] = line->variable;
    if (node.op == Op::kScatter) {
      Scatter(graph, node, nest, line, target, index);
    } else {
      tree.Add(nest.outer,
               Declaration{ScanAccumulator(node, type.dtype), {"running"}});
      const Scalar next = nest.evaluator.Evaluate(node.operands[0], index);
      tree.Add(line, Call{"running.Add", {next.text}});
      nest.Store(line, target, type.dtype, index, {"running.Result()"});
    }
    tree.Close(line);
  }
  KernelBody body = nest.Finish(walked.shape, options);
  body.name = ir::Info(node.op).name;
  constexpr int64_t kCostOfScalarStep = 32;
  body.work = body.work + walked.shape[axis] * kCostOfScalarStep;
  return body;
}

KernelBody WriteVectorLines(const Graph& graph, const Node& node, int target,
                            NestOptions options) {
  const Shape& walked = graph.TypeOf(node.operands.back()).shape;
  const int inner = schedule::InnerAxis(walked);
  if (node.op != Op::kScatter || inner <= node.Literal(0) ||
      ir::ProvablyAtMost(walked[inner], kMostScalarLines)) {
    return WriteLines(graph, node, target, options);
  }
  const Shape& shape = graph.TypeOf(node.result()).shape;
  return ScatterColumns(graph, node, {target, 0, ContiguousStrides(shape)},
                        options);
}

KernelBody WriteEpilogue(const Graph& graph, Value value, const Node& product,
                         int target) {
  const ir::Type& type = graph.TypeOf(value);
  const Shape rows(type.shape.begin(), type.shape.end() - 1);
  LoopTree tree;
  Evaluator evaluator(graph, tree);
  Scope* row =
      tree.Open(tree.root(), ir::Product(rows), "tile.row", "tile.row_end");
  Scope* column = OpenTileColumns(graph, product, tree, row);
  const DType summed = graph.TypeOf(product.result()).dtype;
  const std::string sum =
      Cat("tile.At<", ScalarType(summed), ">(", tree.Spell(row->variable).text,
          ", ", tree.Spell(column->variable).text, ")");
  evaluator.Assume(product.result(),
                   tree.Define(column, ScalarType(summed), {sum}));
  const Index index =
      Joined(Unflatten(row->variable, rows), {column->variable});
  const Scalar result = evaluator.Evaluate(value, index);
  const Size offset = Offset(index, ContiguousStrides(type.shape));
  const std::string element =
      target == kNoBuffer ? sum : tree.Element(target, type.dtype, offset).text;
  tree.Add(column, Assignment{element, {result.text}});
  evaluator.CloseUpTo(column, tree.root());
  KernelBody body = tree.Finish(0);
  body.name = "epilogue_" + evaluator.Summary();
  return body;
}

std::string Prelude(std::string_view dialect) {
  static constexpr std::string_view kTypes =
#include "compiler/codegen/types.quoted.inc"
      ;
  static constexpr std::string_view kOperations =
#include "compiler/codegen/prelude.quoted.inc"
      ;
  static constexpr std::string_view kSorting =
#include "compiler/codegen/sorting.quoted.inc"
      ;
  return Cat(kTypes, "\n", dialect, "\n", kOperations, "\n", kSorting, "\n");
}

}  // namespace ingot::codegen
