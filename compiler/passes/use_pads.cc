#include "compiler/passes/use_pads.h"

#include <algorithm>
#include <unordered_map>

#include "compiler/ir/late_symbols.h"

namespace ingot::passes {
namespace {

using Fills = std::unordered_map<ir::Value, std::string>;

void TryPad(const ir::Function& function, const Fills& fills,
            ir::Node& concat) {
  const int axis = concat.Literal(0);
  ir::Node pad{
      .op = ir::Op::kPad, .sizes = {axis, 0}, .results = concat.results};
  for (const ir::Value part : concat.operands) {
    const ir::Shape& shape = function.types[part].shape;
    if (ir::Product({shape.begin() + axis + 1, shape.end()}) == 1) return;
    const auto fill = fills.find(part);
    if (fill == fills.end()) {
      if (!pad.operands.empty() || ir::RangeOf(shape[axis]).low < 1) return;
      pad.operands = {part};
      continue;
    }
    if (!pad.text.empty() && pad.text != fill->second) return;
    pad.text = fill->second;
    if (pad.operands.empty()) pad.sizes[1] = pad.sizes[1] + shape[axis];
  }
  if (!pad.operands.empty() && !pad.text.empty()) concat = std::move(pad);
}

}  // namespace

void UsePads(ir::Module& module) {
  for (ir::Function& function : module.functions) {
    Fills fills;
    ir::ForEachRegion(function.body, [&](ir::Region& region) {
      for (ir::Node& node : region.nodes) {
        if (node.op == ir::Op::kFill) fills[node.result()] = node.text;
        if (node.op == ir::Op::kConcat && !ir::IsAppend(function, node))
          TryPad(function, fills, node);
      }
    });
  }
}

}  // namespace ingot::passes
