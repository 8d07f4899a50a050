#include "compiler/autodiff/reverse.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "compiler/autodiff/copier.h"
#include "compiler/autodiff/rules.h"

namespace ingot::autodiff {
namespace {

using ir::Node;
using ir::Op;
using ir::Region;
using ir::Value;

void ApplyGivenRule(const Node& node, Gradients& sums) {
  if (node.regions.empty()) return;
  const Region& rule = node.regions[0];
  Copier copier(sums.function());
  for (size_t i = 0; i < node.results.size(); ++i) {
    copier.Replace(rule.parameters[i],
                   sums.TakeOrZeros(node.results[i]).value());
  }
  copier.Append(rule.nodes, sums.nodes());
  for (size_t i = 0; i < rule.results.size(); ++i) {
    sums.Add(node.operands[node.results.size() + i],
             sums[copier[rule.results[i]]]);
  }
}

void ReverseSimpleNode(const Node& node, Gradients& sums) {
  Terms terms = sums.TakeTerms(node.result());
  if (node.op == Op::kPermute && node.sizes == std::vector<ir::Size>{1, 0}) {
    std::erase_if(terms, [&](const Term& term) {
      if (term.kind != Term::Kind::kProduct) return false;
      sums.Add(node.operands[0], {term.kind, term.other, term.value});
      return true;
    });
  }
  if (terms.empty()) return;
  const Array g = sums.Sum(sums[node.result()].type(), terms);
  if (node.kind() == ir::OpKind::kElementwise) {
    ReverseElementwise(node, g, sums);
  } else if (node.op == Op::kMatmul || node.op == Op::kConvolution ||
             node.op == Op::kAttention || node.op == Op::kFft) {
    ReverseProduct(node, g, sums);
  } else {
    ReverseArrangement(node, g, sums);
  }
}

void RemoveGivenRules(Region& outermost) {
  ir::ForEachRegion(outermost, [](Region& region) {
    std::vector<Node> nodes;
    for (Node& node : region.nodes) {
      if (node.op != Op::kWithGradient) {
        nodes.push_back(std::move(node));
        continue;
      }
      for (size_t i = 0; i < node.results.size(); ++i) {
        nodes.push_back({.op = Op::kReshape,
                         .operands = {node.operands[i]},
                         .results = {node.results[i]}});
      }
    }
    region.nodes = std::move(nodes);
  });
}

}  // namespace

void ReverseRegion(Region& region, Gradients& sums) {
  std::vector<Node> reversed;
  for (Node& node : region.nodes | std::views::reverse) {
    std::vector<Node> before;
    const size_t first = sums.nodes().size();
    if (node.kind() == ir::OpKind::kLeaf ||
        std::ranges::none_of(node.results, std::cref(sums.active()))) {
      // Nothing flows through it.
    } else if (node.op == Op::kLoop) {
      ir::Builder builder(sums.function(), before);
      ReverseLoop(node, sums, builder);
    } else if (node.op == Op::kIf) {
      ReverseBranch(node, sums);
    } else if (node.op == Op::kWithGradient) {
      ApplyGivenRule(node, sums);
    } else if (node.Has(ir::kPure)) {
      ReverseSimpleNode(node, sums);
    } else {
      ThrowNoDerivative(node);
    }
    for (Node& added : sums.nodes() | std::views::drop(first)) {
      added.origin = node.origin;
    }
    reversed.push_back(std::move(node));
    std::ranges::move(before | std::views::reverse,
                      std::back_inserter(reversed));
  }
  std::ranges::reverse(reversed);
  region.nodes = std::move(reversed);
  RemoveGivenRules(region);
}

}  // namespace ingot::autodiff
