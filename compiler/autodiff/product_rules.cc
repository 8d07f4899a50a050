#include "compiler/autodiff/rules.h"
#include "compiler/ir/type_rules.h"
#include "compiler/passes/convolutions.h"
#include "compiler/passes/expand_products.h"
#include "compiler/passes/fourier_transforms.h"

namespace ingot::autodiff {
namespace {

using ir::Node;
using ir::Op;
using ir::Shape;
using ir::Size;

void ReverseMatmul(const Node& node, const Array& g, Gradients& sums) {
  const Array a = sums[node.operands[0]];
  const Array b = sums[node.operands[1]];
  if (b.type().rank() == 2) {
    sums.Add(b.value(), {Term::Kind::kProduct, g.value(), a.value()});
  } else {
    sums.Add(b.value(), a.Transpose().Matmul(g));
  }
  sums.Add(a.value(), g.Matmul(b.Transpose()));
}

// A convolution by the mirrored filters, of `g` with zeros in the strides'
// gaps.
Array ImageGradient(const Node& node, int64_t groups, Array g,
                    Gradients& sums) {
  const Array filters = sums[node.operands[1]];
  std::vector<Size> sizes = node.sizes;
  for (const int axis : {1, 2}) {
    const Size& stride = node.sizes[axis - 1];
    if (stride != 1) {
      ir::Type spread = g.type();
      spread.shape[axis] = spread.shape[axis] * stride;
      g = Array::Zeros(sums.builder(), spread).Update(axis, 0, g, stride);
    }
    sizes[axis - 1] = 1;
    Size& before = sizes[3 + axis];
    before = (filters.shape()[1 + axis] - 1) * sizes[1 + axis] - before;
    // Padding beyond the filters' reach gave pixels that saw none of the image.
    const Size count = g.shape()[axis];
    const Size blind = ir::Min(ir::Max(0 - before, 0), count);
    g = g.Slice(axis, blind, count - blind);
    before = ir::Max(before, 0);
  }
  const Shape shape = filters.shape();
  const Size members = ir::FloorDiv(shape[0], groups);
  const Array mirrored =
      filters.Flip(2)
          .Flip(3)
          .Reshape({groups, members, shape[1], shape[2], shape[3]})
          .Permute({0, 2, 1, 3, 4})
          .Reshape({shape[1] * groups, members, shape[2], shape[3]});
  return sums[sums.builder().Add(Op::kConvolution,
                                 {g.value(), mirrored.value()},
                                 sums[node.operands[0]].type(), sizes)];
}

void ReverseConvolution(const Node& node, const Array& g, Gradients& sums) {
  const Shape filters = sums[node.operands[1]].shape();
  const int64_t groups = ir::GroupsOf(sums.builder(), node);
  Array rows = g.AsMatrix();
  const Size pixels = rows.shape()[0];
  Array windows = sums[passes::WindowsByGroup(node, sums.builder())];
  if (groups == 1) {
    windows = windows.Reshape({pixels, windows.shape()[2]});
  } else {
    rows = rows.Reshape({pixels, groups, ir::FloorDiv(filters[0], groups)})
               .Permute({1, 0, 2});
  }
  sums.Add(node.operands[1],
           rows.Transpose()
               .Matmul(windows)
               .Reshape({filters[0], filters[2], filters[3], filters[1]})
               .Permute({0, 3, 1, 2}));
  sums.Add(node.operands[0], ImageGradient(node, groups, g, sums));
}

// The weights are computed again, so nothing of size L x S is saved.
void ReverseAttention(const Node& node, const Array& g, Gradients& sums) {
  const auto by_head = [](const Array& x) { return x.Permute({0, 2, 1, 3}); };
  const auto operand = [&](int i) { return by_head(sums[node.operands[i]]); };
  const Array weights = sums[passes::AttentionWeights(node, sums.builder())];
  const Array of_mixed = by_head(g);
  sums.Add(node.operands[2], by_head(weights.Transpose().Matmul(of_mixed)));
  const Array of_weights = of_mixed.Matmul(operand(2).Transpose());
  // Summed from the same terms, so a key with all the weight gives exactly 0.
  const Array mean =
      (of_weights * weights).Reduce(Op::kSum, {3}).Broadcast(weights.shape());
  const Array of_scores = (of_weights - mean) * weights;
  if (node.operands.size() == 4) sums.Add(node.operands[3], of_scores);
  const double scale = ir::ParseNumber(node.text).value_or(1);
  sums.Add(node.operands[0], by_head(of_scores.Matmul(operand(1)) * scale));
  const Array transposed = of_scores.Transpose();
  sums.Add(node.operands[1], by_head(transposed.Matmul(operand(0)) * scale));
}

// The opposite transform, but for the frequencies that a real one counts twice.
void ReverseFft(const Node& node, Array g, Gradients& sums) {
  const ir::Type source = sums[node.operands[0]].type();
  const Shape result = g.shape();
  if (source.shape[2] == 1)
    g = passes::ScalePairedFrequencies(g, source.shape[1], 0.5);
  g = sums[sums.builder().Add(Op::kFft, {g.value()}, source,
                              {1 - node.sizes[0]})];
  if (result[2] == 1) g = passes::ScalePairedFrequencies(g, result[1], 2);
  sums.Add(node.operands[0], g);
}

}  // namespace

void ReverseProduct(const Node& node, const Array& g, Gradients& sums) {
  if (node.op == Op::kMatmul) return ReverseMatmul(node, g, sums);
  if (node.op == Op::kConvolution) return ReverseConvolution(node, g, sums);
  if (node.op == Op::kFft) return ReverseFft(node, g, sums);
  ReverseAttention(node, g, sums);
}

}  // namespace ingot::autodiff
