#include "compiler/cuda/tiled_products.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "compiler/base/text.h"
#include "compiler/cuda/compose.h"

namespace ingot::cuda {
namespace {

using codegen::Graph;
using ir::Size;

constexpr std::string_view kCores =
#include "compiler/cuda/cores.quoted.inc"
    ;
constexpr std::string_view kWarpgroupCore =
#include "compiler/cuda/warpgroup_core.quoted.inc"
    ;
constexpr std::string_view kTiles =
#include "compiler/cuda/tiles.quoted.inc"
    ;
constexpr std::string_view kSplitSums =
#include "compiler/cuda/split_sums.quoted.inc"
    ;

// About so many blocks keep a large card busy.
constexpr int64_t kEnoughBlocks = 96;
// The class `deep` splits its depth into pieces of at least this, until it has
// about so many results.
constexpr int64_t kLeastSplit = 256;
constexpr int64_t kSplitResults = 256 * 64 * 64;

Size AtLeast(const Size& size, int64_t least) {
  return ir::Apply(ir::AtomKind::kLe, least, size);
}

Size Below(const Size& size, int64_t limit) {
  return ir::Apply(ir::AtomKind::kLt, size, limit);
}

DType OperandType(const Graph& graph, const lower::Product& product) {
  return graph.TypeOf(product.node->operands[0]).dtype;
}

Size ResultsOf(const Graph& graph, std::span<const lower::Product> products) {
  // A chain's products run one after another.
  if (AreChained(graph, products)) products = products.first(1);
  Size results = 0;
  for (const lower::Product& product : products) {
    results = results + graph.TypeOf(product.value).Elements();
  }
  return results;
}

const char* IsAlongDepth(const Operand& operand) {
  return operand.wide_axis == kDepthAxis ? "true" : "false";
}

// The memory between a split product's two launches.
struct Split {
  std::string Spell(Nest& nest, const ProductSizes& s) const {
    const Size groups = ir::CeilDiv(s.columns, kWide);
    nest.NoteReach(count * s.batch * s.rows * groups * kWide);
    return Cat("SplitSums{",
               nest.tree.Pass(codegen::Address{buffer, 0}, "f32", 'p'), ", ",
               nest.Spell(s.rows), ", ", nest.Spell(groups), "}");
  }

  Size count = 1;
  int buffer = codegen::kNoBuffer;
};

Part Multiply(const Graph& graph, const lower::Product& product,
              const Split& split) {
  const ProductSizes s(graph, *product.node);
  const Operand left = LeftOperand(graph, *product.node);
  const Operand right = RightOperand(graph, *product.node);
  const DType dtype = OperandType(graph, product);
  const bool is_split = split.buffer != codegen::kNoBuffer;
  Nest nest(graph);
  WriteLocator(nest, "left", graph, left);
  WriteLocator(nest, "right", graph, right);
  if (!is_split) WriteEpilogue(nest, graph, product);
  std::vector<std::string> extents;
  for (const Size& size : {s.batch, s.rows, s.columns, s.depth, split.count}) {
    extents.push_back(nest.Spell(size));
  }
  const std::string function =
      Cat("multiply_tiles<", DTypeName(dtype), ", ", FormatOf(dtype), ", ",
          IsAlongDepth(left), ", ", IsAlongDepth(right), ", ",
          IsInPanels(graph, right) ? "true" : "false", ">");
  nest.tree.Add(
      nest.tree.root(),
      codegen::Call{function,
                    {"block", Cat("{", Join(extents), "}"), "left", "right",
                     is_split ? split.Spell(nest, s) : "finish"}});
  Part part = nest.Finish();
  part.library = Cat(Slabs(), Fragments(), kCores, kWarpgroupCore, kTiles,
                     is_split ? kSplitSums : "");
  // An operand without chunks passes through registers.
  part.blocks_per_sm = HasChunks(graph, left) && HasChunks(graph, right)
                           ? "Tile::kBlocks"
                           : "(Tile::kBlocks + 1) / 2";
  part.can_use_tf32 = dtype == DType::kF32;
  return part;
}

Part AddSplits(const Graph& graph, const lower::Product& product,
               const Split& split) {
  const ProductSizes s(graph, *product.node);
  Nest nest(graph);
  WriteEpilogue(nest, graph, product);
  const std::string sums = split.Spell(nest, s);
  nest.tree.Add(nest.tree.root(),
                codegen::Call{sums + ".Add",
                              {"block * kThreads + thread", nest.Spell(s.batch),
                               nest.Spell(split.count), "finish"}});
  Part part = nest.Finish();
  part.name = "add_splits_" + part.name;
  part.library = kSplitSums;
  part.blocks =
      ir::CeilDiv(s.batch * s.rows * ir::CeilDiv(s.columns, kWide), kThreads);
  return part;
}

}  // namespace

std::vector<ProductClass> ClassesOf(const Graph& graph,
                                    std::span<const lower::Product> products) {
  const ProductSizes s(graph, *products[0].node);
  Size columns = s.columns;
  for (const lower::Product& product : products) {
    columns = ir::Min(columns, ProductSizes(graph, *product.node).columns);
  }
  const Size results = ResultsOf(graph, products);
  // Whether such tiles would be mostly full, and enough.
  const auto fills = [&](int64_t height, int64_t width) {
    return AtLeast(s.rows, height * 3 / 4) * AtLeast(columns, width * 3 / 4) *
           AtLeast(results, kEnoughBlocks * height * width);
  };
  const bool is_half = OperandType(graph, products[0]) != DType::kF32;
  const Size is_deep = AtLeast(s.depth, 8 * kLeastSplit);
  std::vector<ProductClass> classes = {
      {is_half
           ? fills(128, 256) * AtLeast(columns, 1024) * AtLeast(s.depth, 1024)
           : 0,
       "huge"},
      {fills(128, 128), "large"},
      {fills(128, 64) * ir::Max(Below(columns, 96), is_deep), "tall"},
      {fills(64, 64), "medium"},
      {is_deep * AtLeast(ir::Min(s.rows, columns), 48), "deep"},
      {fills(32, 32), "small"},
      {1, "tiny"}};
  std::erase_if(classes, [](const auto& kind) { return kind.condition == 0; });
  return classes;
}

std::vector<Part> TiledParts(lower::Writer& writer,
                             std::span<const lower::Product> products,
                             const ProductClass& kind, const TileTable& table,
                             const std::vector<Target>& cards) {
  const Graph& graph = writer.graph();
  const std::string row =
      Cat(OperandType(graph, products[0]) == DType::kF32 ? "f32 " : "half ",
          kind.name);
  std::vector<Part> multiplying;
  std::vector<Part> adding;
  for (const lower::Product& product : products) {
    const ProductSizes s(graph, *product.node);
    Split split;
    if (kind.name == "deep") {
      const Size results = ir::Max(ResultsOf(graph, products), 1);
      split.count = ir::Max(ir::Min(ir::FloorDiv(s.depth, kLeastSplit),
                                    ir::FloorDiv(kSplitResults, results)),
                            1);
      // Calls of other classes get this memory too, so it needs a bound.
      const Size groups = ir::Min(
          split.count * s.batch * s.rows * ir::CeilDiv(s.columns, kWide),
          kSplitResults);
      split.buffer = writer.NewBuffer({DType::kF32, {groups, kWide}});
      adding.push_back(AddSplits(graph, product, split));
    }
    Part part = Multiply(graph, product, split);
    part.name = Cat("matmul_", kind.name, "_", part.name);
    part.tile_row = row;
    part.blocks = 0;
    for (const Target& card : cards) {
      const Tile tile = table.Find(row, card);
      const Size tiles = s.batch * ir::CeilDiv(s.rows, tile.rows) *
                         ir::CeilDiv(s.columns, tile.columns);
      part.blocks = ir::Max(part.blocks, tiles * split.count);
    }
    multiplying.push_back(std::move(part));
    writer.Place(product.value, product.target);
  }
  if (AreChained(graph, products)) {
    // A launch is a large part only of a small product's time.
    if (kind.name == "tiny" || kind.name == "small")
      return {InSequence(multiplying)};
    std::ranges::move(adding, std::back_inserter(multiplying));
    return multiplying;
  }
  std::vector<Part> launches = {SideBySide(std::move(multiplying))};
  if (!adding.empty()) launches.push_back(SideBySide(std::move(adding)));
  return launches;
}

}  // namespace ingot::cuda
