#include "compiler/passes/depthwise_convolutions.h"

#include <vector>

#include "compiler/ir/type_rules.h"
#include "compiler/passes/definitions.h"
#include "compiler/passes/rewrite.h"

namespace ingot::passes {
namespace {

using ir::Node;
using ir::Op;
using ir::Shape;
using ir::Size;
using ir::Value;

// The kernel adds them all in f32.
constexpr int64_t kMostTaps = 512;

class Matcher {
 public:
  explicit Matcher(ir::Function& function) {
    ir::ForEachRegion(function.body, [&](const ir::Region& region) {
      for (const Node& node : region.nodes) {
        if (node.op == Op::kMul || node.op == Op::kBroadcast ||
            node.op == Op::kWindow || node.op == Op::kPad) {
          definitions_.Add(node);
        }
      }
    });
  }

  bool Rewrite(const Node& sum, ir::Builder& builder) const {
    if (sum.op != Op::kSum) return false;
    const ir::Type type = builder.TypeOf(sum.operands[0]);
    const bool is_line = type.rank() == 4 && sum.sizes == std::vector<Size>{2};
    const bool is_image =
        type.rank() == 6 && sum.sizes == std::vector<Size>{2, 4};
    const Node* product = definitions_.Find(sum.operands[0], Op::kMul);
    if (type.dtype != DType::kF32 || !(is_line || is_image) || !product)
      return false;

    // A line is an image of height 1.
    Shape terms = type.shape;
    if (is_line) terms.insert(terms.begin() + 1, {1, 1});
    const Size taps = terms[2] * terms[4];
    const Size channels = terms[5];
    const Node* filters =
        definitions_.Find(product->operands[1], Op::kBroadcast);
    const Shape one_each = is_line
                               ? Shape{1, 1, taps, channels}
                               : Shape{1, 1, terms[2], 1, terms[4], channels};
    if (!filters || builder.TypeOf(filters->operands[0]).shape != one_each ||
        !ir::ProvablyAtMost(format::kPanelWidth, channels) ||
        !ir::ProvablyAtMost(taps, kMostTaps) ||
        ir::ProvablyAtMost(terms[1] * terms[3], 1)) {
      return false;
    }

    Value image = product->operands[0];
    std::vector<Size> sizes = {1, 1, 1, 1, 0, 0};
    for (int axis = 1; axis >= (is_line ? 1 : 0); --axis) {
      const Node* window = definitions_.Find(image, Op::kWindow);
      if (!window || window->sizes[0] != (is_line ? 1 : 1 + 2 * axis))
        return false;
      sizes[axis] = window->sizes[1];
      sizes[2 + axis] = window->sizes[2];
      image = window->operands[0];
    }
    for (const Node* pad = definitions_.Find(image, Op::kPad);
         pad && ir::ParseNumber(pad->text) == 0 && pad->Literal(0) >= 1 &&
         pad->Literal(0) <= (is_line ? 1 : 2);
         pad = definitions_.Find(image, Op::kPad)) {
      Size& before = sizes[is_line ? 5 : 3 + pad->Literal(0)];
      before = before + pad->sizes[1];
      image = pad->operands[0];
    }
    if (is_line) {
      const Size length = builder.TypeOf(image).shape[1];
      image = builder.Reshape(image, {terms[0], 1, length, channels});
    }
    const std::vector<Value> operands = {
        image,
        builder.Fill({DType::kF32, {channels, 1, terms[2], terms[4]}}, "0"),
        builder.Reshape(filters->operands[0], {taps, channels})};
    builder.Reshape(
        builder.Add(Op::kConvolution, operands,
                    {DType::kF32, {terms[0], terms[1], terms[3], channels}},
                    sizes, ir::kDepthwise),
        builder.TypeOf(sum.result()).shape);
    return true;
  }

 private:
  Definitions definitions_;
};

}  // namespace

void UseDepthwiseKernel(ir::Module& module) {
  for (ir::Function& function : module.functions) {
    const Matcher matcher(function);
    ExpandNodes(function, [&](const Node& node, ir::Builder& builder) {
      return matcher.Rewrite(node, builder);
    });
  }
}

}  // namespace ingot::passes
