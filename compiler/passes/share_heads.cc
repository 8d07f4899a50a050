#include "compiler/passes/share_heads.h"

#include <numeric>
#include <vector>

#include "compiler/passes/operands.h"
#include "compiler/passes/rewrite.h"

namespace ingot::passes {
namespace {

using ir::Node;
using ir::Op;
using ir::Shape;
using ir::Value;

constexpr int kHeadAxis = 2;

// For a reshape that merges an axis with the next, which `broadcast` grew.
int64_t RepeatsIn(const Shape& merged, int axis, const Node& broadcast,
                  const ir::Builder& builder) {
  Shape shape = builder.TypeOf(broadcast.result()).shape;
  if (shape.size() != merged.size() + 1) return 1;
  const ir::Size repeats = shape[axis + 1];
  shape[axis] = shape[axis] * repeats;
  shape.erase(shape.begin() + axis + 1);
  const bool grew = builder.TypeOf(broadcast.operands[0]).shape[axis + 1] == 1;
  return grew && shape == merged && repeats.is_constant() ? repeats.constant()
                                                          : 1;
}

// How many neighbouring heads of `value` are the same.
int64_t Repeats(Value value, const Operands& operands,
                const ir::Builder& builder) {
  int axis = kHeadAxis;
  while (true) {
    if (const Node* cast = operands.DefinedBy(value, Op::kCast)) {
      value = cast->operands[0];
    } else if (const Node* permute = operands.DefinedBy(value, Op::kPermute)) {
      axis = permute->Literal(axis);
      value = permute->operands[0];
    } else {
      break;
    }
  }
  const Node* reshape = operands.DefinedBy(value, Op::kReshape);
  const Node* broadcast = operands.DefinedBy(
      reshape ? reshape->operands[0] : value, Op::kBroadcast);
  if (broadcast == nullptr) return 1;
  const Shape shape = builder.TypeOf(value).shape;
  if (reshape != nullptr) return RepeatsIn(shape, axis, *broadcast, builder);
  const bool grew = builder.TypeOf(broadcast->operands[0]).shape[axis] == 1;
  return grew && shape[axis].is_constant() ? shape[axis].constant() : 1;
}

}  // namespace

void ShareHeads(ir::Module& module) {
  for (ir::Function& function : module.functions) {
    const Operands operands(function);
    ExpandNodes(function, [&](const Node& node, ir::Builder& builder) {
      if (node.op != Op::kAttention) return false;
      const ir::Size heads = builder.TypeOf(node.result()).shape[kHeadAxis];
      const int64_t repeats =
          std::gcd(Repeats(node.operands[1], operands, builder),
                   Repeats(node.operands[2], operands, builder));
      if (repeats < 2 || !heads.is_constant() || heads == 0) return false;
      std::vector<Value> parts = node.operands;
      for (const int i : {1, 2}) {
        parts[i] = builder.Slice(parts[i], kHeadAxis, 0,
                                 heads.constant() / repeats, repeats);
      }
      builder.Add(Op::kAttention, parts, builder.TypeOf(node.result()),
                  node.sizes, node.text);
      return true;
    });
  }
}

}  // namespace ingot::passes
