#include "compiler/passes/merge_products.h"

#include <map>
#include <unordered_set>

#include "compiler/passes/operands.h"

namespace ingot::passes {
namespace {

using ir::Node;
using ir::Op;
using ir::Value;

// A product of whole strips of this many columns already fills the register
// tile, and is faster with an epilogue of its own.
constexpr int64_t kStripColumns = 64;
// The merged matrix is a second copy of the weights, so narrow ones stay apart.
constexpr int64_t kMostElements = int64_t{1} << 18;

// By left operand.
std::map<Value, std::vector<Node>> FindSiblings(const ir::Function& function,
                                                const Operands& operands,
                                                const ir::Region& body) {
  std::unordered_set<Value> inside(body.parameters.begin(),
                                   body.parameters.end());
  std::map<Value, std::vector<Node>> siblings;
  for (const Node& node : body.nodes) {
    inside.insert(node.results.begin(), node.results.end());
    if (node.op != Op::kMatmul || inside.contains(node.operands[1])) continue;
    const ir::Type& right = function.types[node.operands[1]];
    if (right.rank() == 2 && right.dtype != DType::kI32 &&
        !operands.IsNarrow(node.operands[1]) &&
        ir::ProvablyAtMost(right.Elements(), kMostElements) &&
        ir::Mod(right.shape[1], kStripColumns) != 0) {
      siblings[node.operands[0]].push_back(node);
    }
  }
  std::erase_if(siblings,
                [](const auto& entry) { return entry.second.size() < 2; });
  return siblings;
}

void Merge(const std::vector<Node>& products, ir::Builder& builder) {
  std::vector<Value> matrices;
  ir::Type joined = builder.TypeOf(products[0].operands[1]);
  joined.shape[1] = 0;
  for (const Node& product : products) {
    matrices.push_back(product.operands[1]);
    joined.shape[1] =
        joined.shape[1] + builder.TypeOf(product.operands[1]).shape[1];
  }
  ir::Type result = builder.TypeOf(products[0].result());
  result.shape.back() = joined.shape[1];
  const Value all =
      builder.Add(Op::kMatmul,
                  {products[0].operands[0],
                   builder.Add(Op::kConcat, matrices, joined, {1})},
                  result);
  ir::Size start = 0;
  for (const Node& product : products) {
    const ir::Size columns = builder.TypeOf(product.result()).shape.back();
    builder.Slice(all, result.rank() - 1, start, columns);
    builder.RenameLast(product.result());
    start = start + columns;
  }
}

}  // namespace

void MergeProducts(ir::Module& module) {
  for (ir::Function& function : module.functions) {
    const Operands operands(function);
    ir::ForEachRegion(function.body, [&](ir::Region& body) {
      if (!body.index) return;
      const std::map<Value, std::vector<Node>> siblings =
          FindSiblings(function, operands, body);
      std::unordered_set<Value> merged;
      for (const auto& [left, products] : siblings) {
        for (const Node& product : products) merged.insert(product.result());
      }
      std::vector<Node> nodes;
      ir::Builder builder(function, nodes);
      for (Node& node : body.nodes) {
        if (node.op != Op::kMatmul || !merged.contains(node.result())) {
          nodes.push_back(std::move(node));
        } else if (const auto& products = siblings.at(node.operands[0]);
                   products[0].results == node.results) {
          Merge(products, builder);
        }
      }
      body.nodes = std::move(nodes);
    });
  }
}

}  // namespace ingot::passes
